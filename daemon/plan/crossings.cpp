#include <algorithm>
#include <map>
#include <optional>

#include "plan/steps.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

// Whether senders are counted, the members, and the ports that they serve.
using FootprintKey = std::tuple<bool, const std::vector<PortId>&, const std::vector<PortId>&>;

FootprintKey footprint_key(const Deployment& deployment, TenantId id) {
  static const std::vector<PortId> nobody;
  const bool hose = deployment.policy.tenants[id].min_per_port > 0;
  const bool traced = hose || (id != policy::default_tenant && deployment.plan.tenants[id].sends);
  return {hose, traced ? deployment.members.ports[id] : nobody, deployment.members.served[id]};
}

Crossing crossing_of(const Deployment& next, TenantId id, const HoseLink& link) {
  const policy::Tenant& tenant = next.policy.tenants[id];
  const Gbps per_port = tenant.min_per_port * std::min(link.senders, link.receivers);
  const Gbps by_share =
      tenant.min_share > 0 ? tenant.min_share * next.subnet.fabric[link.port].link.gbps() : 0;
  const std::size_t senders =
      next.members.ports[id].size() + (link.from_served ? next.members.served[id].size() : 0);
  return {.tenant = id,
          .guarantee = std::max({per_port, by_share, tenant.min_gbps}),
          .from_afar = static_cast<std::uint16_t>(link.transit ? senders : 0),
          .from_served = link.from_served};
}

// A parent is wherever its children are, with at least their guarantees. One that does not send is nowhere
// else, so a job changes nothing on the links between it and its account's other jobs.
void settle_parents(const Deployment& next, PortId port, std::vector<Crossing>& crossings) {
  std::map<TenantId, Gbps> nested;
  for (auto inner = crossings.end(); inner != crossings.begin();) {
    --inner;
    if (const auto sum = nested.find(inner->tenant); sum != nested.end()) {
      inner->guarantee = std::max(inner->guarantee, sum->second);
    } else if (!next.plan.tenants[inner->tenant].sends) {
      inner = crossings.erase(inner);
      continue;
    }
    const std::optional<TenantId> parent = next.policy.tenants[inner->tenant].parent;
    if (!parent) continue;
    nested[*parent] += inner->guarantee;
    const auto outer = std::ranges::lower_bound(crossings, *parent, {}, &Crossing::tenant);
    if (outer->tenant == *parent) continue;
    const auto distance = inner - outer + 1;
    inner = crossings.insert(outer, crossing_of(next, *parent, {port})) + distance;
  }
}

// Those of a host's tenants that cross a link. A job's traffic counts as its account's where only that does.
void find_crossers(const Deployment& next, const std::vector<TenantId>& tenants,
                   std::vector<Crossing>& crossings, std::vector<Crossing*>& found) {
  found.clear();
  for (const TenantId innermost : tenants) {
    for (std::optional id = innermost; id && id != policy::default_tenant;
         id = next.policy.tenants[*id].parent) {
      const auto crossing = std::ranges::lower_bound(crossings, *id, {}, &Crossing::tenant);
      if (crossing == crossings.end() || crossing->tenant != id || !next.plan.tenants[*id].sends) continue;
      std::erase_if(found, [&](const Crossing* outer) { return is_within(next.policy, *id, outer->tenant); });
      const auto inside = [&](const Crossing* inner) { return is_within(next.policy, inner->tenant, *id); };
      if (std::ranges::none_of(found, inside)) found.push_back(&*crossing);
      break;
    }
  }
}

// A served host sends for its own tenant and for its servers', and only the SL tells which.
void count_served_input(const Deployment& next, PortId host, std::uint8_t input, bool sorted,
                        LinkSituation& link) {
  for (const TenantId service : next.members.services[host]) {
    const auto crossing = std::ranges::lower_bound(link.crossings, service, {}, &Crossing::tenant);
    if (crossing == link.crossings.end() || crossing->tenant != service || !crossing->from_served) continue;
    const bool apart =
        sorted && next.plan.tenants[service].sl != next.plan.tenants[link.inputs.back().second].sl;
    if (apart) link.served_inputs.emplace_back(input, service);
    ++(apart ? crossing->by_input : crossing->by_sl);
    ++crossing->served_inputs;
    if (crossing->from_afar > 1) --crossing->from_afar;
  }
}

}  // namespace

void find_footprints(Deployment& next, const Deployment* base) {
  std::map<FootprintKey, std::shared_ptr<const std::vector<HoseLink>>> known;
  if (base != nullptr) {
    for (const TenantId id : base->policy.tenants.ids())
      known.emplace(footprint_key(*base, id), base->plan.tenants[id].footprint);
  }
  std::optional<HoseCounter> counter;
  for (const TenantId id : next.policy.tenants.ids()) {
    const auto [hose, ports, served] = footprint_key(next, id);
    auto& links = known[{hose, ports, served}];
    if (!links && !counter) counter.emplace(next.subnet.fabric, next.subnet.routes, next.paths.get());
    if (!links) links = std::make_shared<const std::vector<HoseLink>>(counter->count(ports, hose, served));
    next.plan.tenants[id].footprint = links;
  }
}

std::vector<std::vector<Crossing>> find_crossings(const Deployment& next, std::span<const PortId> ports) {
  std::vector<std::vector<Crossing>> crossings(ports.size());
  ByPort<std::vector<Crossing>*> wanted(next.subnet.fabric.ports().size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    wanted[ports[i]] = &crossings[i];
    crossings[i].reserve(4);
    crossings[i].push_back(crossing_of(next, policy::default_tenant, {ports[i]}));
  }
  for (const TenantId id : next.policy.tenants.ids()) {
    for (const HoseLink& link : *next.plan.tenants[id].footprint) {
      if (wanted[link.port] == nullptr) continue;
      if (id == policy::default_tenant) wanted[link.port]->clear();
      wanted[link.port]->push_back(crossing_of(next, id, link));
    }
  }
  if (std::ranges::any_of(next.policy.tenants,
                          [](const policy::Tenant& t) { return t.parent.has_value(); })) {
    for (std::size_t i = 0; i < ports.size(); ++i) settle_parents(next, ports[i], crossings[i]);
  }
  return crossings;
}

void count_inputs(const Deployment& next, PortId port, LinkSituation& link) {
  const Fabric& fabric = next.subnet.fabric;
  const Node& node = fabric.node_of(port);
  const bool trunk = fabric.node_of(fabric[port].peer).is_switch();
  // Only its own tenant's members send to a host that is in one.
  const std::vector<TenantId>& behind = next.members.tenants[fabric[port].peer];
  const bool open = trunk || (!behind.empty() && behind.front() == policy::default_tenant);
  link.adapter = !node.is_switch();
  if (link.adapter || link.crossings.size() <= (open ? 1U : 2U)) {
    for (Crossing& crossing : link.crossings) crossing.from_afar = 0;
    return;
  }
  link.adaptive = next.paths != nullptr;
  link.trunk = trunk;
  link.open = open;
  std::vector<Crossing*> here;
  const std::vector<TenantId>* last = nullptr;  // neighbours are often in the same tenants
  for (unsigned number = 1; number <= node.port_count; ++number) {
    const PortId input{raw(node.port0) + number};
    if (input == port || !fabric[input].linked()) continue;
    const std::vector<TenantId>& tenants = next.members.tenants[fabric[input].peer];
    if (tenants.empty()) {
      ++link.trunks;
      continue;
    }
    if (last == nullptr || tenants != *last) find_crossers(next, tenants, link.crossings, here);
    last = &tenants;
    const bool sorted = link.port.by_input && here.size() <= 1;
    if (sorted)
      link.inputs.emplace_back(number, here.empty() ? policy::default_tenant : here.front()->tenant);
    for (Crossing* crossing : here) {
      ++(sorted ? crossing->by_input : crossing->by_sl);
      if (crossing->from_afar > 1) --crossing->from_afar;
    }
    count_served_input(next, fabric[input].peer, number, sorted, link);
  }
}

}  // namespace ibshare::plan
