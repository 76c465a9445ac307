#pragma once

#include <set>

#include "intent/intent.hpp"

// The policy in force is a generation's own, with the added tenants after it.
namespace ibshare::intent {

// Appends a tenant, with the checks that it would get in a policy file. A name that is taken, or a parent
// that is missing, is a refusal; the rest is bad input.
Result<> append_tenant(policy::Policy& policy, const AddedTenant& tenant);

// The same in the place of its namesake among the `added`, whose nested tenants must still fit in it.
Result<> replace_tenant(policy::Policy& policy, const AddedTenant& tenant,
                        const std::vector<AddedTenant>& added);

// The policy with the added tenants in it. One that no longer has a place there is a refusal.
Result<policy::Policy> compose(const PolicySource& source, const std::vector<AddedTenant>& added);

// The names must include the tenants nested in each.
policy::Policy without(const policy::Policy& policy, const std::set<std::string>& names);

std::optional<TenantId> find_tenant(const policy::Policy& policy, std::string_view name);

}  // namespace ibshare::intent
