#pragma once

#include <map>

#include "fabric/routes.hpp"
#include "routing/route_graph.hpp"

namespace ibshare::routing {

// By destination port, the ports on which some switches must forward. Each must be one of next_hops().
using FixedEntries = std::map<PortId, std::map<NodeId, PortId>>;

// An entry for every LID on every switch. Those that are not fixed are balanced for traffic among all hosts.
Routes complete_tables(RouteGraph& graph, const FixedEntries& fixed);

}  // namespace ibshare::routing
