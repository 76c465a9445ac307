#include "plan/plan.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "plan/assessment.hpp"
#include "plan/link_plan.hpp"
#include "plan/service_levels.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

struct SituationHash {
  std::size_t operator()(const LinkSituation& link) const {
    std::size_t hash = link.crossings.size();
    for (const Crossing& crossing : link.crossings) {
      hash = hash * 1000003 + raw(crossing.tenant) + static_cast<std::size_t>(crossing.guarantee * 7919);
    }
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
    return hash;
  }
};

ByPort<std::shared_ptr<const LinkPlan>> plan_links(ByPort<std::vector<Crossing>> crossings,
                                                   const policy::Policy& policy,
                                                   const policy::Membership& members, const Subnet& subnet,
                                                   const ByTenant<Sl>& sls) {
  const Fabric& fabric = subnet.fabric;
  ByTenant<bool> has_own_ports(policy.tenants.size(), false);
  ByTenant<bool> throttled(policy.tenants.size(), true);
  for (const PortId port : members.tenants.ids()) {
    for (const TenantId tenant : members.tenants[port]) {
      has_own_ports[tenant] = true;
      if (!can_throttle(subnet.offer(port))) throttled[tenant] = false;
    }
  }
  // Its stray hosts may be anywhere, and one without CC must not change the lanes of the whole fabric.
  throttled[policy::default_tenant] = true;

  ByPort<std::shared_ptr<const LinkPlan>> links(fabric.ports().size());
  // Adapters and switches stay apart, because assess() judges each shared plan once.
  std::array<std::unordered_map<LinkSituation, std::shared_ptr<const LinkPlan>, SituationHash>, 2> known;
  for (auto& situations : known) situations.reserve(links.size());
  std::unordered_set<std::shared_ptr<const LaneTables>, TablesByValue, TablesByValue> tables;
  for (const PortId port : fabric.ports().ids()) {
    if (!fabric[port].linked()) continue;
    const bool on_switch = fabric.node_of(port).is_switch();
    const bool cc_divides =
        on_switch && subnet.offer(port).cc &&
        std::ranges::all_of(crossings[port], [&](const Crossing& c) -> bool { return throttled[c.tenant]; });
    const auto [entry, fresh] = known[on_switch ? 1 : 0].try_emplace(
        {fabric[port].link.gbps(), subnet.offer(port), cc_divides, std::move(crossings[port])});
    if (fresh) {
      LinkPlan link = plan_link(entry->first, policy, sls, has_own_ports);
      if (link.tables) link.tables = *tables.insert(link.tables).first;
      entry->second = std::make_shared<const LinkPlan>(std::move(link));
    }
    links[port] = entry->second;
  }
  return links;
}

// Until its traffic is known, half of a tenant's ports are taken to send. The range is narrow, so that the
// guess can neither starve a sender nor use up a switch's marks.
std::uint16_t resting_timer(const policy::Tenant& tenant, std::size_t ports, double top_weight) {
  constexpr double shortest = 16;
  constexpr double longest = 256;
  const double senders = std::max(1.0, static_cast<double>(ports) / 2);
  const double lightness = tenant.guaranteed() ? 1 : top_weight / tenant.weight;
  // Powers of two, so that a host coming or going does not rewrite all the others.
  const double factor = std::exp2(std::round(std::log2(senders * lightness)));
  return static_cast<std::uint16_t>(std::clamp(shortest * factor, shortest, longest));
}

void plan_cc(Plan& plan, const policy::Policy& policy, const policy::Membership& members,
             const Subnet& subnet) {
  const Fabric& fabric = subnet.fabric;
  const double top_weight = std::ranges::max_element(policy.tenants, {}, &policy::Tenant::weight)->weight;
  for (const TenantId id : policy.tenants.ids()) {
    const TenantId outer = outermost(policy, id);
    plan.tenants[id].resting_timer =
        resting_timer(policy.tenants[outer], members.ports[outer].size(), top_weight);
    // Its lane holds its guarantee from the first microsecond, if CC leaves that lane full.
    if (policy.tenants[id].guaranteed() && plan.tenants[id].enforcement == Enforcement::hardware) {
      plan.tenants[id].resting_timer = 4;
    }
    plan.tenants[id].cap = cap_of(policy, id);
  }

  AdapterCcBuilder builder;
  std::map<std::pair<std::size_t, std::vector<Throttle>>, std::shared_ptr<const AdapterCc>> known;
  for (const PortId port : fabric.ports().ids()) {
    const PortCapabilities& offered = subnet.offer(port);
    const NodeId node = fabric[port].node;
    if (fabric[node].is_switch() && offered.cc && !plan.settings.switches[node]) {
      plan.settings.switches[node] = std::make_shared<const SwitchCc>(resting_switch_cc(fabric, node));
    }
    if (members.tenants[port].empty() || !can_throttle(offered)) continue;
    const std::vector<Throttle> throttles =
        resting_throttles(plan, members.tenants[port], fabric[port].link.gbps());
    auto& settings = known[{offered.cc_table_entries, throttles}];
    if (!settings)
      settings = std::make_shared<const AdapterCc>(builder.build(throttles, offered.cc_table_entries));
    plan.settings.adapters[port] = settings;
  }
}

}  // namespace

std::vector<Throttle> resting_throttles(const Plan& plan, const std::vector<TenantId>& tenants, Gbps line) {
  std::vector<Throttle> throttles;
  for (const TenantId id : tenants) {
    const TenantPlan& tenant = plan.tenants[id];
    throttles.push_back({tenant.sl, tenant.resting_timer, safe_cap_delay(tenant.cap, line)});
  }
  return throttles;
}

Result<Plan> make_plan(const policy::Policy& policy, const policy::Membership& members, const Subnet& subnet,
                       const SlAssignment& previous, const Footprints& known) {
  Plan plan{.footprints = find_footprints(policy, members, subnet, known)};
  ByPort<std::vector<Crossing>> crossings = find_crossings(policy, members, subnet.fabric, plan.footprints);
  const Result<ByTenant<Sl>> sls = assign_sls(policy, crossings, previous);
  if (!sls) return fail(sls.error());

  for (const TenantId id : policy.tenants.ids()) {
    plan.sls[policy.tenants[id].name] = (*sls)[id];
    plan.tenants.push_back({.sl = (*sls)[id]});
  }
  plan.links = plan_links(std::move(crossings), policy, members, subnet, *sls);
  for (const auto& link : plan.links) plan.settings.lanes.push_back(link ? link->tables : nullptr);
  plan.settings.adapters.resize(plan.links.size());
  plan.settings.switches.resize(subnet.fabric.nodes().size());
  assess(plan, policy, members, subnet);
  plan_cc(plan, policy, members, subnet);
  return plan;
}

}  // namespace ibshare::plan
