#include <fmt/core.h>

#include <unordered_set>

#include "formats/values.hpp"
#include "plan/deployment.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

// To come round often enough a lane needs many entries, and each entry is also bandwidth.
std::optional<Error> cost_of_wait_bound(const Deployment& deployment, TenantId id) {
  constexpr double noticeable = 0.02;
  struct {
    PortId port = no_port;
    double with = 0;
    double asked = 0;
  } worst;
  std::unordered_set<const LinkPlan*> seen;
  for (const PortId port : deployment.plan.links.ids()) {
    const LinkPlan* link = deployment.plan.links[port].get();
    if (link == nullptr || !link->tables || !seen.insert(link).second || link->find(id) == nullptr) continue;
    std::bitset<sl_count> lanes;
    bool rivals = deployment.subnet.fabric.node_of(port).is_switch() &&
                  deployment.subnet.fabric.node_of(deployment.subnet.fabric[port].peer).is_switch();
    for (const Claim& claim : link->claims) {
      const bool own = is_within(deployment.policy, claim.tenant, id);
      if (claim.sends && own) lanes.set(raw(claim.vl));
      rivals |= claim.sends && !own && claim.tenant != policy::default_tenant;
    }
    if (!rivals) continue;
    std::vector<tables::LaneWish> unbounded = link->lanes;
    for (tables::LaneWish& wish : unbounded) {
      if (lanes[raw(wish.vl)]) wish.max_wait_bytes.reset();
    }
    const VlArbTable table = tables::best_table(unbounded, deployment.subnet.offer(port).low_entries);
    double with = 0;
    double without = 0;
    for (const tables::LaneWish& wish : unbounded) {
      with += lanes[raw(wish.vl)] ? tables::table_share(link->tables->low, wish.vl) : 0;
      without += lanes[raw(wish.vl)] ? tables::table_share(table, wish.vl) : 0;
    }
    const double asked = link->find(id)->asked;
    if (with - without > noticeable && with - asked > std::max(noticeable, worst.with - worst.asked))
      worst = {port, with, asked};
  }
  if (worst.port == no_port) return std::nullopt;
  const policy::Tenant& tenant = deployment.policy.tenants[id];
  return Error{{deployment.policy.file, tenant.line},
               fmt::format("max_wait of {} gives {} {:.1f}% of {} instead of {:.1f}%, which costs the others "
                           "{:.1f} Gb/s while it is busy",
                           formats::format_duration(*tenant.max_wait), tenant.name, 100 * worst.with,
                           deployment.subnet.fabric.name(worst.port), 100 * worst.asked,
                           (worst.with - worst.asked) * deployment.subnet.fabric[worst.port].link.gbps()),
               "raise max_wait, or cap the tenant"};
}

}  // namespace

std::vector<Error> surprises(const Deployment& deployment, std::optional<TenantId> only) {
  std::vector<Error> found;
  for (const TenantId id : deployment.policy.tenants.ids()) {
    if (only && id != only) continue;
    const policy::Tenant& tenant = deployment.policy.tenants[id];
    const TenantPlan& planned = deployment.plan.tenants[id];
    if (const auto cost = tenant.max_wait ? cost_of_wait_bound(deployment, id) : std::nullopt)
      found.push_back(*cost);
    if (planned.sends && !tenant.sl && deployment.plan.found_sls[raw(planned.sl)]) {
      found.push_back({{deployment.policy.file, tenant.line},
                       fmt::format("{} has SL {}, which the site uses too, so that traffic shares its lane",
                                   tenant.name, raw(planned.sl)),
                       fmt::format("put {0} in reserved_sls to move the tenant, or pin it with 'sl: {0}'",
                                   raw(planned.sl))});
    }
  }
  return found;
}

}  // namespace ibshare::plan
