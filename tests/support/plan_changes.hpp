#pragma once

#include <vector>

#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"

namespace ibshare::testing {

// Those whose lanes or adapter settings are another pointer, which is what the writer goes by.
std::vector<PortId> changed_ports(const Settings& a, const Settings& b);

// Those of `ports` that are no member and on no route between two members.
std::vector<PortId> off_routes(std::vector<PortId> ports, const Subnet& subnet,
                               const std::vector<PortId>& members);

}  // namespace ibshare::testing
