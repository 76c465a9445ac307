#pragma once

#include <vector>

#include "policy/policy.hpp"
#include "service/store.hpp"

namespace ibshare::service {

// Appends a tenant, with the checks that it would get in a policy file. A name that is taken, or a parent
// that is missing, is a no; the rest is bad input.
Answer<> append_tenant(policy::Policy& policy, const AddedTenant& tenant);

// The policy with the added tenants in it. One that no longer has a place there is a no.
Answer<policy::Policy> compose(const PolicySource& source, const std::vector<AddedTenant>& added);

std::optional<TenantId> find_tenant(const policy::Policy& policy, std::string_view name);

}  // namespace ibshare::service
