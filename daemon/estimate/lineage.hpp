#pragma once

#include "policy/policy.hpp"

namespace ibshare::estimate {

// Calls `visit` for a tenant and each one around it.
template <class Visit>
void for_lineage(const policy::Policy& policy, TenantId innermost, Visit visit) {
  for (std::optional tenant = innermost; tenant; tenant = policy.tenants[*tenant].parent) visit(*tenant);
}

}  // namespace ibshare::estimate
