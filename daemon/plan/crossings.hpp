#pragma once

#include <vector>

#include "fabric/subnet.hpp"
#include "policy/policy.hpp"

namespace ibshare::plan {

struct Crossing {
  TenantId tenant{};
  Gbps guarantee = 0;  // at least the sum of those of the tenants nested in it
  auto operator<=>(const Crossing&) const = default;
};

// For each transmitting port, the tenants with a route between two members across it, in policy order.
// The default tenant crosses every link.
ByPort<std::vector<Crossing>> find_crossings(const policy::Policy& policy, const policy::Membership& members,
                                             const Subnet& subnet);

}  // namespace ibshare::plan
