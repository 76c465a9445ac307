#pragma once

#include "plan/plan.hpp"

namespace ibshare::plan {

// Fills in each tenant's tightest link, headroom and enforcement, and the overbooked links, from plan.links.
void assess(Plan& plan, const policy::Policy& policy, const policy::Membership& members,
            const Subnet& subnet);

}  // namespace ibshare::plan
