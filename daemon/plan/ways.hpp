#pragma once

#include "fabric/follow_route.hpp"
#include "plan/deployment.hpp"

namespace ibshare::plan {

// A way is a number that picks one of the shortest paths between two ports. Ways 0 up to this spread evenly
// over one to four or six parallel ports, and then over the next switch's.
inline constexpr unsigned even_ways = 12;

// Calls `visit` with each transmitting port from one end port to another, the source first. Under adaptive
// routing, `way` picks one of the shortest paths. False if the route breaks off or loops.
template <class Visit>
bool follow_way(const Deployment& deployment, PortId from, PortId to, unsigned way, Visit visit) {
  const Fabric& fabric = deployment.subnet.fabric;
  if (!deployment.paths || !fabric[from].linked() || !fabric[to].linked()) {
    return follow_route(fabric, deployment.subnet.routes, from, fabric.lid_of(to), visit);
  }
  const NodeId last = fabric[fabric[to].peer].node;
  // Senders start at different ports, so that a few ways of each cover them all.
  const unsigned offset = raw(fabric[from].node);
  std::array<PortId, 256> steps;
  for (PortId port = from; visit(port), fabric[port].peer != to;) {
    const NodeId node = fabric[fabric[port].peer].node;
    unsigned count = 0;
    if (node == last) {
      steps[count++] = fabric[to].peer;
    } else if (fabric[node].is_switch()) {
      deployment.paths->for_each_step(node, last, [&](PortId step) { steps[count++] = step; });
    }
    if (count == 0) return false;
    port = steps[(way + offset) % count];
    way /= count;
  }
  return true;
}

}  // namespace ibshare::plan
