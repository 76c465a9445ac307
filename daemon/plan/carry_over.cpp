#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "plan/steps.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

using Renumbering = ByTenant<std::optional<TenantId>>;

// All that plan_links() reads of a tenant.
auto link_terms(const Deployment& deployment, TenantId id) {
  const policy::Tenant& tenant = deployment.policy.tenants[id];
  const TenantPlan& plan = deployment.plan.tenants[id];
  return std::tuple(tenant.weight, tenant.min_share, tenant.min_gbps, tenant.min_per_port, tenant.max_wait,
                    plan.footprint.get(), plan.sends, plan.throttled, plan.limited,
                    plan.sends ? plan.sl : Sl{0});
}

// For each tenant of `base`, its id in `next` if its links need no new plan for its sake. Claims are in
// policy order, so a tenant that has moved past another counts as changed. So do those nested in a changed
// one.
Renumbering find_unchanged(const Deployment& base, const Deployment& next) {
  Renumbering later = namesakes(base.policy, next.policy);
  TenantId last{};
  for (const TenantId id : later.ids()) {
    const std::optional<TenantId> parent = base.policy.tenants[id].parent;
    const bool same = later[id] && *later[id] >= last && (!parent || later[*parent]) &&
                      link_terms(base, id) == link_terms(next, *later[id]);
    if (!same) later[id].reset();
    last = later[id].value_or(last);
  }
  return later;
}

// The ports that a changed tenant had or will have, and the links between them.
ByPort<bool> find_stale(const Deployment& base, const Deployment& next, const Renumbering& later) {
  ByPort<bool> stale(base.plan.links.size(), false);
  ByTenant<bool> kept(next.policy.tenants.size(), false);
  const auto mark = [&](const Deployment& deployment, TenantId id) {
    for (const HoseLink& link : *deployment.plan.tenants[id].footprint) stale[link.port] = true;
    for (const PortId port : deployment.members.listed[id]->ports)
      stale[port] = stale[next.subnet.fabric[port].peer] = true;
  };
  for (const TenantId id : later.ids()) {
    if (later[id]) kept[*later[id]] = true;
    if (!later[id]) mark(base, id);
  }
  for (const TenantId id : kept.ids()) {
    if (!kept[id]) mark(next, id);
  }
  return stale;
}

}  // namespace

std::vector<PortId> carry_over(Deployment& next, const Deployment* base) {
  const Fabric& fabric = next.subnet.fabric;
  Plan& plan = next.plan;
  plan.links.resize(fabric.ports().size());
  plan.settings.lanes.resize(fabric.ports().size());
  const bool comparable = base != nullptr && base->plan.kept_sls == plan.kept_sls &&
                          base->policy.reserved_sls == next.policy.reserved_sls;
  const auto later = comparable ? find_unchanged(*base, next) : Renumbering(1);
  const ByPort<bool> stale = later[policy::default_tenant] ? find_stale(*base, next, later)
                                                           : ByPort<bool>(fabric.ports().size(), true);
  if (std::ranges::find(later, std::optional<TenantId>()) == later.end() && base->plan.overbooked.empty() &&
      has_strays(*base) == has_strays(next)) {
    for (const TenantId id : later.ids()) {
      TenantPlan& tenant = plan.tenants[*later[id]];
      tenant.sl = std::exchange(tenant, base->plan.tenants[id]).sl;  // an account's may differ
    }
  }
  const auto moved = [&](TenantId id) { return later[id].value_or(id) != id; };
  const bool any_moved = std::ranges::any_of(later.ids(), moved);
  std::unordered_map<const LinkPlan*, std::shared_ptr<const LinkPlan>> renumbered(any_moved ? stale.size()
                                                                                            : 0);
  std::vector<PortId> left;
  for (const PortId port : fabric.ports().ids()) {
    if (!fabric[port].linked()) continue;
    if (stale[port]) {
      left.push_back(port);
      continue;
    }
    plan.settings.lanes[port] = base->plan.settings.lanes[port];
    const auto& link = plan.links[port] = base->plan.links[port];
    if (!any_moved || std::ranges::none_of(link->claims, moved, &Claim::tenant)) continue;
    auto& known = renumbered[link.get()];
    if (!known) {
      LinkPlan copy = *link;
      for (Claim& claim : copy.claims) claim.tenant = *later[claim.tenant];
      known = std::make_shared<const LinkPlan>(std::move(copy));
    }
    plan.links[port] = known;
  }
  return left;
}

}  // namespace ibshare::plan
