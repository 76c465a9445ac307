#pragma once

#include <cstdint>
#include <span>

#include "fabric/routes.hpp"
#include "routing/route_graph.hpp"

namespace ibshare::routing {

enum class Objective : std::uint8_t {
  spread,  // the least load on the busiest links, and so the most links
  pack,    // the fewest links
};

// Complete forwarding tables without credit loops that give the pairs up-down routes. A switch has one port
// for a destination, so pairs with the same destination stay together once they meet. The entries that no
// pair needs are balanced for traffic from every host to every other. Pairs that are not connected are passed
// over.
Routes choose_routes(RouteGraph& graph, std::span<const HostPair> pairs, Objective objective);

}  // namespace ibshare::routing
