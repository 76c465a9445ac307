#pragma once

#include "fabric/routes.hpp"

namespace ibshare {

// Calls `visit` with each transmitting port from an end port toward the end port with that LID, the source
// first. False if the route breaks off or loops.
template <class Visit>
bool follow_route(const Fabric& fabric, const Routes& routes, PortId source, Lid destination, Visit visit) {
  const std::optional<PortId> target = fabric.find_port(destination);
  PortId port = target && fabric[source].linked() ? source : no_port;
  for (int hop = 0; port != no_port && hop < max_hops; ++hop) {
    visit(port);
    const PortId arrival = fabric[port].peer;
    if (arrival == *target) return true;
    port = routes.next(fabric, fabric[arrival].node, destination);
  }
  return false;
}

}  // namespace ibshare
