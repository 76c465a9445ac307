#include "insight/scene.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ibshare::insight {
namespace {

template <class Item, class Name>
std::string name_a_few(std::span<const Item> items, Name name) {
  constexpr std::size_t named = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(named, items.size()); ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += name(items[i]);
  }
  return items.size() > named ? fmt::format("{} and {} more", text, items.size() - named) : text;
}

}  // namespace

std::span<const control::RootReport> Scene::roots() const {
  if (report == nullptr) return {};
  return report->roots;
}

std::span<const control::SenderReport> Scene::senders() const {
  if (report == nullptr) return {};
  return report->senders;
}

control::TenantReport Scene::measured(TenantId tenant) const {
  if (report == nullptr || raw(tenant) >= report->tenants.size()) return {};
  return report->tenants[tenant];
}

const plan::Claim* Scene::claim(PortId port, TenantId tenant) const {
  if (port == no_port || !model.plan.links[port]) return nullptr;
  return model.plan.links[port]->find(tenant);
}

Gbps Scene::guarantee(TenantId tenant) const {
  const plan::Claim* tightest = claim(model.plan.tenants[tenant].tightest_link, tenant);
  return tightest != nullptr ? tightest->guarantee : 0;
}

bool Scene::within(TenantId inner, TenantId outer) const {
  for (std::optional tenant = inner; tenant; tenant = model.policy.tenants[*tenant].parent) {
    if (*tenant == outer) return true;
  }
  return false;
}

std::string node_name(const Node& node) {
  return node.description.empty() ? to_string(node.guid) : printable(node.description);
}

std::string link_name(const Fabric& fabric, PortId port) {
  if (!fabric[port].linked()) return fabric.name(port);
  return fabric.name(port) + " -> " + node_name(fabric.node_of(fabric[port].peer));
}

std::string some_of(std::span<const std::string> names) {
  return name_a_few(names, [](const std::string& name) { return printable(name); });
}

std::string some_ports(const Fabric& fabric, std::span<const PortId> ports) {
  return name_a_few(ports, [&](PortId port) { return fabric.name(port); });
}

std::string some_tenants(const Scene& scene, std::span<const TenantId> tenants) {
  return name_a_few(tenants, [&](TenantId tenant) { return printable(scene.name(tenant)); });
}

}  // namespace ibshare::insight
