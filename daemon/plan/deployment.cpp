#include "plan/deployment.hpp"

#include "policy/members.hpp"

namespace ibshare::plan {

Result<Deployment> deploy(std::shared_ptr<const Subnet> subnet, policy::Policy policy,
                          const formats::NodeNames& names, const SlAssignment& sls,
                          const Deployment* previous) {
  policy::Membership members = policy::match_members(policy, subnet->fabric, subnet->partitions, names);
  const Footprints none;
  const bool same_site = previous != nullptr && previous->site == subnet;
  IBSHARE_TRY(plan, make_plan(policy, members, *subnet, sls, same_site ? previous->plan.footprints : none));
  return Deployment{std::move(subnet), std::move(policy), std::move(members), std::move(plan)};
}

Result<> admit(const Deployment& deployment) {
  return admit(deployment.plan, deployment.policy, deployment.subnet.fabric);
}

Result<> admit_addition(const Deployment& before, const Deployment& next) {
  const policy::Tenant& added = next.policy.tenants.back();
  Result<> admitted = admit(next);
  // While a failure has the links overbooked, a tenant that asks for no promise is not the one to blame.
  return admitted || added.guaranteed() || added.max_wait || admit(before) ? admitted : Result<>();
}

}  // namespace ibshare::plan
