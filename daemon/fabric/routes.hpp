#pragma once

#include <cstdint>
#include <vector>

#include "fabric/topology.hpp"

namespace ibshare {

inline constexpr std::uint8_t no_route = 0xff;
// A directed route holds 64 hops, so no subnet manager can see further.
inline constexpr int max_hops = 64;

// Each switch's linear forwarding table: the output port number by destination LID. Empty for other nodes.
struct Routes {
  ByNode<std::vector<std::uint8_t>> tables;

  // The linked port on which a switch forwards to a LID, or no_port.
  [[nodiscard]] PortId next(const Fabric& fabric, NodeId node, Lid destination) const {
    if (raw(node) >= tables.size() || raw(destination) >= tables[node].size()) return no_port;
    const std::uint8_t number = tables[node][raw(destination)];
    if (number > fabric[node].port_count || number == no_route) return no_port;
    const PortId port{raw(fabric[node].port0) + number};
    return fabric[port].linked() ? port : no_port;
  }
  bool operator==(const Routes&) const = default;
};

// The transmitting ports from an end port to the end port with that LID, the source first.
// Empty if the route is broken or loops.
std::vector<PortId> trace(const Fabric& fabric, const Routes& routes, PortId source, Lid destination);

// Shortest paths to every LID, spread over equal ports by the number of hosts that each already serves.
Routes balanced_shortest_paths(const Fabric& fabric);

}  // namespace ibshare
