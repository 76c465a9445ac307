#include <fmt/core.h>

#include <algorithm>

#include "plan/steps.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

// An adapter's tenant competes only with the others that send from that port, in its lanes.
bool alone_at_adapter(const Deployment& next, PortId port, TenantId tenant) {
  const std::vector<TenantId> senders = next.members.senders(port);
  std::bitset<sl_count> own;
  std::bitset<sl_count> rivals;
  for (const TenantId sender : senders) {
    if (const Claim* claim = next.plan.links[port]->find(sender))
      (is_within(next.policy, sender, tenant) ? own : rivals).set(raw(claim->vl));
  }
  return !senders.empty() && (own & rivals).none();
}

Enforcement enforcement_on(const Deployment& next, PortId port, const Claim& claim) {
  if (claim.own_lane) return Enforcement::hardware;
  if (next.plan.links[port]->cc_divides) return Enforcement::feedback;
  return alone_at_adapter(next, port, claim.tenant) ? Enforcement::hardware : Enforcement::none;
}

std::string reason_for(Enforcement enforcement, PortId port, const Plan& plan, const Subnet& subnet) {
  if (enforcement == Enforcement::hardware) return "it has its own lane on every link that it shares";
  const std::string lane = fmt::format(
      fmt::runtime(plan.links[port]->tables ? "it shares a lane on {}" : "{} has no lanes to program"),
      subnet.fabric.name(port));
  if (enforcement == Enforcement::feedback)
    return lane + (plan.links[port]->cc_divides ? ", so congestion control divides the link"
                                                : ", so rate limiters divide the link");
  if (!subnet.fabric.node_of(port).is_switch()) return lane + ", and adapters do not mark packets";
  return lane + (subnet.offer(port).cc ? ", and some senders there lack congestion control"
                                       : ", and that switch does no congestion control");
}

void note_missing_cc(TenantPlan& out, const policy::Tenant& tenant, const std::vector<PortId>& ports,
                     const Subnet& subnet) {
  const auto lacks_both = [&](PortId port) { return !can_cap(subnet.offer(port)); };
  const auto lacking = std::ranges::count_if(ports, lacks_both);
  if (lacking == 0) return;
  const std::string which =
      fmt::format("no congestion control or rate limiters on {} of {} ports, such as {}", lacking,
                  ports.size(), subnet.fabric.name(*std::ranges::find_if(ports, lacks_both)));
  const std::string cap =
      tenant.capped() ? fmt::format("{} is not enforced there, and ", tenant.cap_key()) : "";
  out.notes.push_back(which + ": " + cap + "they can gain by sending on another tenant's SL");
}

double assured(const Deployment& next, const Claim& claim) {
  return claim.assured.at(has_strays(next) ? 1 : 0);
}

Error why_not_held(const Deployment& next, TenantId id) {
  const PortId port = next.plan.tenants[id].exposed_link;
  const LinkPlan& link = *next.plan.links[port];
  const Claim& claim = *link.find(id);
  const Gbps capacity = next.subnet.fabric[port].link.gbps();
  const double fit = std::min(1.0, capacity / link.promised);
  const auto since = [&](std::string_view cause, std::string remedy) {
    return Error{
        {},
        fmt::format("its guarantee is not held: on {} it is sure of only {:.1f} of {:.4g} Gb/s, since {}",
                    next.subnet.fabric.name(port), std::min(assured(next, claim) * capacity, claim.guarantee),
                    claim.guarantee / fit, cause),
        std::move(remedy)};
  };
  if (fit < 1) return since("guarantees there add up to more than the link", "lower them");
  if (link.tables && !link.tables->high.empty())
    return since("an SL of the site's keeps its high priority there", "see that its traffic stays light");
  if (!claim.own_lane)
    return since("it shares a lane", "use more VLs (max_op_vls), or put fewer guarantees on that link");
  if (claim.programmed * capacity < claim.guarantee)
    return since("no table gives its lane enough", "lower it, or put fewer guarantees on that link");
  return since("its lane holds it only while the others keep to their own SLs",
               next.plan.tenants[id].limited
                   ? "see that their jobs do, as rate limiters win it back only a period late"
                   : "see that their jobs do, or turn on rate_limiters, which win it back a period late");
}

// An adapter caps an SL, and so everyone who sends on that.
void find_shared_caps(Deployment& next) {
  ByTenant<TenantPlan>& tenants = next.plan.tenants;
  for (TenantPlan& tenant : tenants) tenant.capped_with.reset();
  for (const TenantId id : tenants.ids()) {
    const Gbps cap = even_cap_of(next.policy, next.members, id);
    if (cap == unlimited) continue;
    for (const PortId port : next.members.ports[id]) {
      if (!can_cap(next.subnet.offer(port)) || std::ranges::count(next.members.tenants[port], id) == 0)
        continue;
      for (const TenantId other : next.members.senders(port)) {
        if (other != id && tenants[other].sl == tenants[id].sl && !tenants[other].capped_with &&
            even_cap_of(next.policy, next.members, other) > cap)
          tenants[other].capped_with = {id, port};
      }
    }
  }
}

// Each is a reason why a guarantee would not be held.
std::vector<Error> objections_to(const Deployment& next, TenantId id) {
  const TenantPlan& tenant = next.plan.tenants[id];
  std::vector<Error> found;
  if (tenant.exposed_link != no_port) found.push_back(why_not_held(next, id));
  if (const auto& shared = tenant.capped_with) {
    found.push_back({{},
                     fmt::format("the cap of {} binds it too, since both send on SL {} from {}",
                                 next.policy.tenants[shared->first].name, raw(tenant.sl),
                                 next.subnet.fabric.name(shared->second)),
                     "pin one to another SL"});
  }
  if (next.policy.tenants[id].guaranteed() && tenant.sends && tenant.tightest_link == no_port) {
    found.push_back({{},
                     "its guarantee covers nothing, since it has nobody to send to",
                     "add members, or name its clients under 'serves'"});
  }
  return found;
}

bool is_due_a_lane(const LinkPlan& link, const Claim& claim, const PortCapabilities& port) {
  const auto ahead = [&](const Claim& other) {
    return other.sends && std::pair(other.guarantee, claim.tenant) > std::pair(claim.guarantee, other.tenant);
  };
  return port.has_lanes() &&
         std::ranges::count_if(link.claims, ahead) + 1 < std::min(port.lanes, port.low_entries);
}

// Lowers the verdicts on a link's tenants to what they have there, with the same result in any order of
// links. False if a verdict rests on an earlier plan for this link that was worse, and so must be made anew.
bool judge_link(Deployment& next, PortId port) {
  constexpr double nearly_all = 0.99;
  const Fabric& fabric = next.subnet.fabric;
  const LinkPlan& link = *next.plan.links[port];
  const Gbps capacity = fabric[port].link.gbps();
  if (link.promised > capacity * (1 + 1e-9)) next.plan.overbooked.push_back({port, link.promised, capacity});
  const Gbps spare = std::max(0.0, capacity - link.promised);
  const bool limiters_divide =
      fabric.node_of(port).is_switch() && std::ranges::all_of(link.claims, [&](const Claim& claim) {
        return next.plan.tenants[claim.tenant].limited;
      });
  bool sound = true;
  for (const Claim& claim : link.claims) {
    TenantPlan& tenant = next.plan.tenants[claim.tenant];
    const PortId tightest = tenant.tightest_link;
    const bool first = tightest == no_port;
    tenant.headroom_gbps = first ? spare : std::min(tenant.headroom_gbps, spare);
    tenant.headroom_share = first ? spare / capacity : std::min(tenant.headroom_share, spare / capacity);
    // Among equal shares, the slower link is the tighter.
    if (first || claim.asked < tenant.share_asked ||
        (claim.asked == tenant.share_asked &&
         std::pair(capacity, port) <= std::pair(fabric[tightest].link.gbps(), tightest))) {
      tenant.tightest_link = port;
      tenant.share_asked = claim.asked;
      tenant.share_programmed = claim.programmed;
    } else if (port == tightest) {
      sound = false;
    }
    const auto note = [&](PortId& first_link, bool applies) {
      if (applies) first_link = std::min(first_link, port);
      sound &= applies || first_link != port;
    };
    // Limiters act a period late, so they hold a share but no guarantee.
    const Enforcement without_limiters = enforcement_on(next, port, claim);
    const Enforcement here =
        limiters_divide ? std::min(without_limiters, Enforcement::feedback) : without_limiters;
    if (here > tenant.enforcement) std::tie(tenant.enforcement, tenant.weakest_link) = std::pair(here, port);
    note(tenant.weakest_link, here == tenant.enforcement && here != Enforcement::hardware);
    if (claim.guarantee <= 0) continue;
    const bool too_light = claim.own_lane && claim.programmed * capacity < nearly_all * claim.guarantee;
    note(tenant.unheld_link, without_limiters == Enforcement::none || too_light);
    const bool shrunk = link.promised > capacity * (1 + 1e-9);
    note(tenant.exposed_link, shrunk || assured(next, claim) * capacity < nearly_all * claim.guarantee);
    if (port <= tenant.laneless_link && fabric.node_of(port).is_switch())
      note(tenant.laneless_link, !is_due_a_lane(link, claim, next.subnet.offer(port)));
  }
  return sound;
}

}  // namespace

std::string_view to_string(Enforcement enforcement) {
  constexpr std::array<std::string_view, 3> names{"hardware", "feedback", "none"};
  return names[raw(enforcement)];
}

std::optional<bool> guarantee_held(const Deployment& deployment, TenantId id) {
  if (!deployment.policy.tenants[id].guaranteed()) return std::nullopt;
  return deployment.plan.tenants[id].objections.empty();
}

void assess(Deployment& next, std::span<const PortId> changed) {
  Plan& plan = next.plan;
  const auto judge = [&](PortId port) { return !plan.links[port] || judge_link(next, port); };
  const bool carried_over = plan.tenants[policy::default_tenant].tightest_link != no_port;
  if (!carried_over || !std::ranges::all_of(changed, judge)) {
    for (TenantPlan& tenant : plan.tenants)
      tenant = {tenant.footprint, tenant.sends, tenant.throttled, tenant.limited, tenant.sl};
    plan.overbooked.clear();
    std::ranges::for_each(plan.links.ids(), judge);
  }
  std::ranges::stable_sort(plan.overbooked, std::greater{},
                           [](const Overbooking& link) { return link.promised / link.capacity; });
  find_shared_caps(next);
  for (const TenantId id : plan.tenants.ids()) {
    TenantPlan& tenant = plan.tenants[id];
    tenant.reason = reason_for(tenant.enforcement, tenant.weakest_link, plan, next.subnet);
    tenant.objections = objections_to(next, id);
    tenant.notes.clear();
    for (const Error& objection : tenant.objections) tenant.notes.push_back(objection.text());
    note_missing_cc(tenant, next.policy.tenants[id], next.members.ports[id], next.subnet);
  }
}

}  // namespace ibshare::plan
