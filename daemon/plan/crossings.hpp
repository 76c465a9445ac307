#pragma once

#include <map>
#include <memory>
#include <vector>

#include "fabric/subnet.hpp"
#include "plan/hose_counter.hpp"
#include "policy/policy.hpp"

namespace ibshare::plan {

struct Crossing {
  TenantId tenant{};
  Gbps guarantee = 0;  // at least the sum of those of the tenants nested in it
  auto operator<=>(const Crossing&) const = default;
};

// The links of each set of members on one subnet, with or without a count of senders. Finding them reads the
// forwarding tables, and few changes of policy alter them, so one plan hands them on to the next.
using Footprints =
    std::map<std::pair<bool, std::vector<PortId>>, std::shared_ptr<const std::vector<HoseLink>>>;

// Those that the policy needs. `known` must be of the same fabric and routes.
Footprints find_footprints(const policy::Policy& policy, const policy::Membership& members,
                           const Subnet& subnet, const Footprints& known);

// For each transmitting port, the tenants with a route between two members across it, in policy order.
// The default tenant crosses every link.
ByPort<std::vector<Crossing>> find_crossings(const policy::Policy& policy, const policy::Membership& members,
                                             const Fabric& fabric, const Footprints& footprints);

}  // namespace ibshare::plan
