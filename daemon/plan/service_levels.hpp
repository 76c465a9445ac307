#pragma once

#include "plan/crossings.hpp"
#include "plan/plan.hpp"

namespace ibshare::plan {

// Pins first, then each tenant's previous SL, then free SLs in order. When none is free, a tenant shares the
// SL that it meets on the fewest links, sparing those of guaranteed tenants.
Result<ByTenant<Sl>> assign_sls(const policy::Policy& policy, const ByPort<std::vector<Crossing>>& crossings,
                                const SlAssignment& previous);

}  // namespace ibshare::plan
