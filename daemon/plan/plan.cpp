#include "plan/plan.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "plan/steps.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

struct SituationHash {
  std::size_t operator()(const LinkSituation& link) const {
    std::size_t hash = link.crossings.size();
    for (const Crossing& crossing : link.crossings) {
      hash = hash * 1000003 + raw(crossing.tenant) + static_cast<std::size_t>(crossing.guarantee * 7919) +
             crossing.from_afar;
    }
    for (const auto& [input, tenant] : link.inputs) hash = hash * 1000003 + input + 257 * raw(tenant);
    return hash;
  }
};

struct TablesByValue {
  using Pointer = std::shared_ptr<const LaneTables>;
  bool operator()(const Pointer& a, const Pointer& b) const { return *a == *b; }
  std::size_t operator()(const Pointer& tables) const {
    std::size_t hash = 0;
    for (const Vl vl : tables->sl2vl) hash = hash * 17 + raw(vl);
    for (const VlArbEntry entry : tables->low) hash = hash * 4099 + (raw(entry.vl) << 8 | entry.weight);
    for (const InputLane own : tables->by_input) hash = hash * 4099 + (own.input << 4 | raw(own.vl));
    return hash;
  }
};

// The writer and the controller take a new pointer for a new value.
template <class Id, class T>
void keep_if_equal(std::shared_ptr<const T>& value, const IdVector<Id, std::shared_ptr<const T>>& before,
                   Id id) {
  if (raw(id) >= before.size() || !value || !before[id] || value == before[id]) return;
  if (*value == *before[id]) value = before[id];
}

// Until its traffic is known, half of the ports that a tenant or its account lists are taken to send. The
// range is narrow, so that the guess can neither starve a sender nor use up a switch's marks. Only a larger
// guarantee beside it can change the result, or every job would rewrite adapters all over the fabric.
std::uint16_t resting_timer(const Deployment& next, TenantId id) {
  constexpr double shortest = 16;
  constexpr double longest = 256;
  constexpr double heavy = 4;  // times the default tenant's weight
  if (id == policy::default_tenant) return longest;
  // Its lane holds its guarantee from the first microsecond, if CC leaves that lane full.
  if (next.policy.tenants[id].guaranteed() && next.plan.tenants[id].laneless_link == no_port) return 4;
  const TenantId outer = outermost(next.policy, id);
  const policy::Tenant& family = next.policy.tenants[outer];
  const auto ports =
      std::max(next.members.listed[outer]->ports.size(), next.members.listed[id]->ports.size());
  const double senders = std::max(1.0, static_cast<double>(ports) / 2);
  const double top_weight = heavy * next.policy.tenants[policy::default_tenant].weight;
  const double lightness = family.guaranteed() ? 1 : std::max(1.0, top_weight / family.weight);
  // Powers of two, so that a host coming or going does not rewrite all the others.
  const double factor = std::exp2(std::round(std::log2(senders * lightness)));
  return static_cast<std::uint16_t>(std::min(shortest * factor, longest));
}

ByNode<std::shared_ptr<const SwitchCc>> plan_switches(const Subnet& subnet, const Settings& before) {
  ByNode<std::shared_ptr<const SwitchCc>> switches(subnet.fabric.nodes().size());
  for (const PortId port : subnet.fabric.ports().ids()) {
    const NodeId node = subnet.fabric[port].node;
    if (!subnet.fabric[node].is_switch() || !subnet.offer(port).cc || switches[node]) continue;
    switches[node] = std::make_shared<const SwitchCc>(resting_switch_cc(subnet.fabric, node));
    keep_if_equal(switches[node], before.switches, node);
  }
  return switches;
}

}  // namespace

std::vector<Throttle> resting_throttles(const Deployment& deployment, PortId port) {
  const Gbps line = deployment.subnet.fabric[port].link.gbps();
  std::vector<Throttle> throttles;
  for (const TenantId id : deployment.members.tenants[port]) {
    const TenantPlan& tenant = deployment.plan.tenants[id];
    throttles.push_back({tenant.sl, tenant.resting_timer, safe_cap_delay(tenant.resting_cap, line)});
  }
  for (const TenantId id : deployment.members.services[port]) {
    const TenantPlan& tenant = deployment.plan.tenants[id];
    throttles.push_back({.sl = tenant.sl, .timer = tenant.resting_timer, .own_sl_only = true});
  }
  return throttles;
}

void plan_links(Deployment& next, std::span<const PortId> ports, const Settings& before) {
  const Fabric& fabric = next.subnet.fabric;
  Plan& plan = next.plan;
  ByTenant<Sl> sls;
  ByTenant<bool> sends;
  for (const TenantPlan& tenant : plan.tenants) {
    sls.push_back(tenant.sl);
    sends.push_back(tenant.sends);
  }
  const auto throttled = [&](const Crossing& crossing) { return plan.tenants[crossing.tenant].throttled; };
  std::vector<std::vector<Crossing>> crossings = find_crossings(next, ports);
  std::map<SiteTables::key_type, std::vector<SiteLane>> kept;
  for (const auto& [kind, site] : next.subnet.survey.site_tables)
    kept[kind] = site_lanes(site, plan.kept_sls, next.policy.reserved_sls);
  std::unordered_map<LinkSituation, std::shared_ptr<LinkPlan>, SituationHash> known(ports.size());
  std::unordered_set<std::shared_ptr<const LaneTables>, TablesByValue, TablesByValue> tables;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const PortId port = ports[i];
    const PortCapabilities& offered = next.subnet.offer(port);
    const bool cc_divides =
        fabric.node_of(port).is_switch() && offered.cc && std::ranges::all_of(crossings[i], throttled);
    LinkSituation situation{fabric[port].link.gbps(), offered, cc_divides, std::move(crossings[i])};
    count_inputs(next, port, situation);
    situation.site_lanes = &kept[{fabric.node_of(port).is_switch(), offered.lanes}];
    const auto [entry, fresh] = known.try_emplace(std::move(situation));
    std::shared_ptr<LinkPlan>& link = entry->second;
    if (fresh) link = std::make_shared<LinkPlan>(plan_link(entry->first, next.policy, sls, sends));
    auto& lanes = plan.settings.lanes[port] =
        fresh && link->tables ? *tables.insert(link->tables).first : link->tables;
    keep_if_equal(lanes, before.lanes, port);
    if (lanes != link->tables) {
      if (!fresh) link = std::make_shared<LinkPlan>(*link);
      link->tables = lanes;
    }
    plan.links[port] = link;
  }
}

void plan_cc(Deployment& next, const Deployment* base, const Settings& before) {
  const Fabric& fabric = next.subnet.fabric;
  Plan& plan = next.plan;
  ByPort<bool> stale(fabric.ports().size(), false);
  for (const TenantId id : plan.tenants.ids()) {
    TenantPlan& tenant = plan.tenants[id];
    const std::tuple wanted(resting_timer(next, id), cap_of(next.policy, id),
                            even_cap_of(next.policy, next.members, id));
    if (std::tie(tenant.resting_timer, tenant.cap, tenant.resting_cap) == wanted) continue;
    std::tie(tenant.resting_timer, tenant.cap, tenant.resting_cap) = wanted;
    for (const PortId port : next.members.ports[id]) stale[port] = true;
    for (const PortId port : next.members.served[id]) stale[port] = true;
  }
  for (const std::vector<PortId>& served : (base != nullptr ? *base : next).members.served) {
    for (const PortId port : served) stale[port] = true;
  }
  plan.settings.switches = base != nullptr ? before.switches : plan_switches(next.subnet, before);
  if (base != nullptr) plan.settings.adapters = before.adapters;
  plan.settings.adapters.resize(fabric.ports().size());
  plan.settings.limits.resize(fabric.ports().size());
  AdapterCcBuilder builder;
  std::map<std::pair<std::size_t, std::vector<Throttle>>, std::shared_ptr<const AdapterCc>> known;
  for (const PortId port : next.hosts->ports()) {
    const PortCapabilities& offered = next.subnet.offer(port);
    if (!stale[port] || !can_throttle(offered)) continue;
    const auto [entry, fresh] = known.try_emplace({offered.cc_table_entries, resting_throttles(next, port)});
    const auto& [entries, throttles] = entry->first;
    if (fresh) entry->second = std::make_shared<const AdapterCc>(builder.build(throttles, entries));
    keep_if_equal(entry->second, before.adapters, port);
    plan.settings.adapters[port] = entry->second;
  }
}

}  // namespace ibshare::plan
