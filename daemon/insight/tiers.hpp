#pragma once

#include <vector>

#include "fabric/topology.hpp"

namespace ibshare::insight {

// Every switch once, leaves first. Within a tier, pods stay together and a switch stands over those below it.
std::vector<std::vector<NodeId>> arrange_in_tiers(const Fabric& fabric);

// The host ports on a switch, in the order of its own ports.
std::vector<PortId> hosts_on(const Fabric& fabric, NodeId node);

}  // namespace ibshare::insight
