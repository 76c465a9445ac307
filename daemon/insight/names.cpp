#include "insight/names.hpp"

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

std::string some_tenants(const Status& status, std::span<const TenantId> tenants) {
  return name_a_few(tenants, [&](TenantId tenant) { return printable(status.name(tenant)); });
}

}  // namespace ibshare::insight
