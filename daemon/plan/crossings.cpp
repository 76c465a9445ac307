#include "plan/crossings.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace ibshare::plan {
namespace {

void lift_nested_guarantees(const policy::Policy& policy, std::vector<Crossing>& crossings) {
  std::map<TenantId, Gbps> nested;
  for (Crossing& crossing : crossings | std::views::reverse) {
    if (const auto sum = nested.find(crossing.tenant); sum != nested.end()) {
      crossing.guarantee = std::max(crossing.guarantee, sum->second);
    }
    if (const auto parent = policy.tenants[crossing.tenant].parent) nested[*parent] += crossing.guarantee;
  }
}

// The default tenant crosses every link, also those that no route between its own ports takes.
std::vector<HoseLink> on_every_link(const Fabric& fabric, std::span<const HoseLink> counted) {
  std::vector<HoseLink> links(fabric.ports().size());
  for (const PortId port : fabric.ports().ids()) links[raw(port)].port = port;
  for (const HoseLink& link : counted) links[raw(link.port)] = link;
  std::erase_if(links, [&](const HoseLink& link) { return !fabric[link.port].linked(); });
  return links;
}

Footprints::key_type footprint_key(const policy::Policy& policy, const policy::Membership& members,
                                   TenantId id) {
  const bool hose = policy.tenants[id].min_per_port > 0;
  if (id == policy::default_tenant && !hose) return {};
  return {hose, members.ports[id]};
}

}  // namespace

Footprints find_footprints(const policy::Policy& policy, const policy::Membership& members,
                           const Subnet& subnet, const Footprints& known) {
  Footprints found;
  std::optional<HoseCounter> counter;
  for (const TenantId id : policy.tenants.ids()) {
    const auto [entry, fresh] = found.try_emplace(footprint_key(policy, members, id));
    if (!fresh) continue;
    if (const auto earlier = known.find(entry->first); earlier != known.end()) {
      entry->second = earlier->second;
      continue;
    }
    if (!counter) counter.emplace(subnet.fabric, subnet.routes);
    const auto& [hose, ports] = entry->first;
    entry->second = std::make_shared<const std::vector<HoseLink>>(counter->count(ports, hose));
  }
  return found;
}

ByPort<std::vector<Crossing>> find_crossings(const policy::Policy& policy, const policy::Membership& members,
                                             const Fabric& fabric, const Footprints& footprints) {
  ByTenant<std::span<const HoseLink>> links;
  for (const TenantId id : policy.tenants.ids())
    links.emplace_back(*footprints.at(footprint_key(policy, members, id)));
  const std::vector<HoseLink> everywhere = on_every_link(fabric, links[policy::default_tenant]);
  links[policy::default_tenant] = everywhere;

  ByPort<std::uint32_t> counts(fabric.ports().size());
  for (const auto& of_tenant : links) {
    for (const HoseLink& link : of_tenant) ++counts[link.port];
  }
  ByPort<std::vector<Crossing>> crossings(fabric.ports().size());
  for (const PortId port : crossings.ids()) crossings[port].reserve(counts[port]);
  for (const TenantId id : policy.tenants.ids()) {
    const policy::Tenant& tenant = policy.tenants[id];
    for (const HoseLink& link : links[id]) {
      const Gbps per_port = tenant.min_per_port * std::min(link.senders, link.receivers);
      const Gbps by_share = tenant.min_share > 0 ? tenant.min_share * fabric[link.port].link.gbps() : 0;
      crossings[link.port].push_back({id, std::max({per_port, by_share, tenant.min_gbps})});
    }
  }
  if (std::ranges::any_of(policy.tenants, [](const policy::Tenant& t) { return t.parent.has_value(); })) {
    for (auto& on_link : crossings) lift_nested_guarantees(policy, on_link);
  }
  return crossings;
}

}  // namespace ibshare::plan
