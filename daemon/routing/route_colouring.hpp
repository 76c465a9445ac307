#pragma once

#include <span>
#include <vector>

#include "routing/route_graph.hpp"

namespace ibshare::routing {

// A route for each pair such that, on a regular fat tree, each switch's uplinks carry equally many in each
// direction, give or take one. Tier by tier this is edge colouring of a bipartite graph, which always
// succeeds. Routes are proposals: where the tree is irregular one may be empty or not allowed, and two to the
// same destination may disagree. Both ends of every pair must be on switches.
std::vector<Path> evenly_coloured_routes(const RouteGraph& graph, std::span<const HostPair> pairs);

}  // namespace ibshare::routing
