#pragma once

#include <memory>

#include "fabric/path_sls.hpp"
#include "plan/plan.hpp"
#include "policy/members.hpp"

namespace ibshare {

// A policy planned for a subnet. Never changed once shared, so every thread may read it.
struct Deployment {
  std::shared_ptr<const Subnet> site;  // deployments for an unchanged subnet share it
  policy::Policy policy;
  policy::Membership members;
  plan::Plan plan;
  std::shared_ptr<const policy::HostIndex> hosts;  // of `site`
  std::shared_ptr<const ShortestPaths> paths;      // of `site`, if its routing is adaptive
  const Subnet& subnet = *site;
};

namespace plan {

// Matches the members and plans. Fails only if no SL is left to give out. Guarantees that do not fit shrink
// in proportion, as they must after a link failure, so admit() a new policy. `previous` must have been made
// with the same node names. It changes no value: settings that stay keep its pointers, and on the same `site`
// only the links of tenants that differ are planned again.
Result<Deployment> deploy(std::shared_ptr<const Subnet> subnet, policy::Policy policy,
                          const policy::OtherNames& names = {}, const SlAssignment& sls = {},
                          const Deployment* previous = nullptr);

// Whatever the others send, from all their members and on any SL. Empty without a guarantee. Where it is
// false, the first of the tenant's notes says why.
std::optional<bool> guarantee_held(const Deployment& deployment, TenantId id);

// One throttle for each of a host port's senders, as the plan's own settings have them.
std::vector<Throttle> resting_throttles(const Deployment& deployment, PortId port);

// The SLs that path records should give, in order of precedence.
std::vector<PathRule> path_rules(const Deployment& deployment);

// What an operator would not expect of the plan, besides guarantees that are not held.
std::vector<Error> surprises(const Deployment& deployment, std::optional<TenantId> only = {});

// Refuses a policy whose guarantees or wait bounds do not fit, naming the worst link and the excess.
Result<> admit(const Deployment& next);
// The same for `next`, which is `before` with one more tenant at the end of its policy, or with one
// `changed`. Also refuses to cost another tenant a guarantee that is held, or to put it under a cap.
Result<> admit_addition(const Deployment& before, const Deployment& next,
                        std::optional<TenantId> changed = {});
// The same for a new policy, which must not cost an added tenant its guarantee: `check` cannot show that.
Result<> admit_replacement(const Deployment& before, const Deployment& next);

}  // namespace plan
}  // namespace ibshare
