#include "plan/assessment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "plan/shares.hpp"

namespace ibshare::plan {
namespace {

Enforcement enforcement_on(const LinkPlan& link, const Claim& claim, bool at_adapter) {
  // An adapter with one tenant competes only with itself.
  if (claim.own_lane || (at_adapter && link.claims.size() <= 2)) return Enforcement::hardware;
  return link.cc_divides ? Enforcement::feedback : Enforcement::none;
}

std::string reason_for(Enforcement enforcement, PortId port, const Plan& plan, const Subnet& subnet) {
  if (enforcement == Enforcement::hardware) return "it has its own lane on every link that it shares";
  const std::string lane = fmt::format(
      fmt::runtime(plan.links[port]->tables ? "it shares a lane on {}" : "{} has no lanes to program"),
      subnet.fabric.name(port));
  if (enforcement == Enforcement::feedback) return lane + ", so congestion control divides the link";
  if (!subnet.fabric.node_of(port).is_switch()) return lane + ", and adapters do not mark packets";
  return lane + (subnet.offer(port).cc ? ", and some senders there lack congestion control"
                                       : ", and that switch does no congestion control");
}

void note_missing_cc(TenantPlan& out, const policy::Tenant& tenant, const std::vector<PortId>& ports,
                     const Subnet& subnet) {
  const auto lacks_cc = [&](PortId port) { return !can_throttle(subnet.offer(port)); };
  const auto lacking = std::ranges::count_if(ports, lacks_cc);
  if (lacking == 0) return;
  const std::string which =
      fmt::format("no congestion control on {} of {} ports, such as {}", lacking, ports.size(),
                  subnet.fabric.name(*std::ranges::find_if(ports, lacks_cc)));
  out.notes.push_back(which +
                      (tenant.max_per_port ? ": max_per_port is not enforced there, and they" : ": they") +
                      " can gain by sending on another tenant's SL");
}

}  // namespace

std::string_view to_string(Enforcement enforcement) {
  constexpr std::array<std::string_view, 3> names{"hardware", "feedback", "none"};
  return names[raw(enforcement)];
}

void assess(Plan& plan, const policy::Policy& policy, const policy::Membership& members,
            const Subnet& subnet) {
  const Fabric& fabric = subnet.fabric;
  ByTenant<PortId> weakest(policy.tenants.size(), no_port);
  std::unordered_set<const LinkPlan*> seen;
  for (const PortId port : fabric.ports().ids()) {
    const LinkPlan* link = plan.links[port].get();
    if (link == nullptr) continue;
    const Gbps capacity = fabric[port].link.gbps();
    if (link->promised > capacity * (1 + 1e-9)) plan.overbooked.push_back({port, link->promised, capacity});
    if (!seen.insert(link).second) continue;

    const Gbps spare = std::max(0.0, capacity - link->promised);
    for (const Claim& claim : link->claims) {
      TenantPlan& tenant = plan.tenants[claim.tenant];
      const bool first = tenant.tightest_link == no_port;
      tenant.headroom_gbps = first ? spare : std::min(tenant.headroom_gbps, spare);
      tenant.headroom_share = first ? spare / capacity : std::min(tenant.headroom_share, spare / capacity);
      // Among equal shares, the slower link is the tighter.
      if (first || std::pair(claim.asked, capacity) <
                       std::pair(tenant.share_asked, fabric[tenant.tightest_link].link.gbps())) {
        tenant.tightest_link = port;
        tenant.share_asked = claim.asked;
        tenant.share_programmed = claim.programmed;
      }
      const Enforcement here = enforcement_on(*link, claim, !fabric.node_of(port).is_switch());
      if (here > tenant.enforcement) {
        tenant.enforcement = here;
        weakest[claim.tenant] = port;
      }
    }
  }
  std::ranges::stable_sort(plan.overbooked, std::greater{},
                           [](const Overbooking& link) { return link.promised / link.capacity; });
  for (const TenantId id : policy.tenants.ids()) {
    TenantPlan& tenant = plan.tenants[id];
    tenant.reason = reason_for(tenant.enforcement, weakest[id], plan, subnet);
    note_missing_cc(tenant, policy.tenants[id], members.ports[id], subnet);
  }
}

}  // namespace ibshare::plan
