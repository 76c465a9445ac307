#pragma once

#include <memory>

#include "policy/host_index.hpp"
#include "policy/policy.hpp"

namespace ibshare::policy {

// Never fails: a member or tenant that matches nothing gives a warning, since hosts go down.
// `known` only saves time: where it has an entry, that is the tenant's list as this index matches it.
Membership match_members(const Policy& policy, const HostIndex& index,
                         ByTenant<std::shared_ptr<const Listed>> known = {});
inline Membership match_members(const Policy& policy, const Fabric& fabric, const Partitions& partitions = {},
                                const OtherNames& names = {}) {
  return match_members(policy, HostIndex(fabric, partitions, names));
}

// A warning for each tenant under `serves` that the policy lacks. `match_members` gives these too.
std::vector<Error> unknown_served(const Policy& policy, const Tenant& tenant);

}  // namespace ibshare::policy
