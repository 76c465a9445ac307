#include "plan/deployment.hpp"

#include "plan/steps.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

ByTenant<std::shared_ptr<const policy::Listed>> known_lists(const policy::Policy& policy,
                                                            const Deployment& previous) {
  const auto earlier = namesakes(policy, previous.policy);
  ByTenant<std::shared_ptr<const policy::Listed>> known(policy.tenants.size());
  for (const TenantId id : policy.tenants.ids()) {
    if (!earlier[id] || policy.tenants[id].members != previous.policy.tenants[*earlier[id]].members) continue;
    if (policy.tenants[id].exclude != previous.policy.tenants[*earlier[id]].exclude) continue;
    if (policy.tenants[id].serves != previous.policy.tenants[*earlier[id]].serves) continue;
    const auto& listed = previous.members.listed[*earlier[id]];
    if (listed->warnings.empty() || policy.file == previous.policy.file) known[id] = listed;
  }
  return known;
}

void find_senders(Deployment& next) {
  ByTenant<TenantPlan>& tenants = next.plan.tenants;
  tenants.resize(next.policy.tenants.size());
  for (const PortId port : next.hosts->ports()) {
    const auto note = [&](TenantId tenant) {
      tenants[tenant].sends = true;
      if (!can_throttle(next.subnet.offer(port))) tenants[tenant].throttled = false;
      if (!next.subnet.offer(port).rate_limits) tenants[tenant].limited = false;
    };
    std::ranges::for_each(next.members.tenants[port], note);
    std::ranges::for_each(next.members.services[port], note);
  }
  // Its stray hosts may be anywhere, and one without CC must not change the lanes of the whole fabric.
  const auto has_limiters = [&](PortId port) { return next.subnet.offer(port).rate_limits; };
  tenants[policy::default_tenant] = {
      .sends = true, .throttled = true, .limited = std::ranges::any_of(next.hosts->ports(), has_limiters)};
}

}  // namespace

Result<Deployment> deploy(std::shared_ptr<const Subnet> subnet, policy::Policy policy,
                          const policy::OtherNames& names, const SlAssignment& sls,
                          const Deployment* previous) {
  const Deployment* base = previous != nullptr && previous->site == subnet ? previous : nullptr;
  Deployment next{std::move(subnet), std::move(policy)};
  if (next.subnet.survey.adaptive)
    next.paths = base != nullptr ? base->paths : std::make_shared<const ShortestPaths>(next.subnet.fabric);
  if (base != nullptr && base->hosts->virtual_ports() == names.virtual_ports) {
    next.hosts = base->hosts;
    next.members = policy::match_members(next.policy, *next.hosts, known_lists(next.policy, *base));
  } else {
    next.hosts = std::make_shared<const policy::HostIndex>(next.subnet.fabric, next.subnet.partitions, names);
    next.members = policy::match_members(next.policy, *next.hosts);
  }
  next.plan.found_sls = base != nullptr ? base->plan.found_sls : find_site_sls(next.subnet);
  find_senders(next);
  find_footprints(next, base);
  IBSHARE_CHECK(assign_sls(next, sls));
  const Settings none;
  const Settings& before = previous != nullptr ? previous->plan.settings : none;
  const std::vector<PortId> changed = carry_over(next, base);
  plan_links(next, changed, before);
  assess(next, changed);
  plan_cc(next, base, before);
  return next;
}

}  // namespace ibshare::plan
