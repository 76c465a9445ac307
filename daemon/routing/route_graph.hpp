#pragma once

#include <cstdint>
#include <vector>

#include "fabric/topology.hpp"

namespace ibshare::routing {

struct HostPair {
  PortId source{};
  PortId destination{};
};

// The transmitting ports of one route, the source first.
using Path = std::vector<PortId>;

// The up-down routes of a fabric. Switches are ranked by their distance from one leaf, and a route first
// nears that leaf and then leaves it, never the reverse. On a fat tree these are exactly the routes that
// climb to a common switch and descend; and unlike a ranking by tiers, it also joins any two top switches,
// and any graph at all. No choice among next_hops() can make a forwarding loop or a credit loop.
class RouteGraph {
 public:
  struct Hop {
    PortId port{};
    NodeId to{};
  };
  static constexpr std::uint8_t unreachable = 0xff;

  // How each switch reaches one switch.
  struct Approach {
    std::vector<std::uint8_t> distance;  // in cables, by rank
    std::vector<bool> descends;
  };

  // The fabric must outlive it.
  explicit RouteGraph(const Fabric& fabric);

  [[nodiscard]] const Fabric& fabric() const { return fabric_; }
  // In order of rank.
  [[nodiscard]] const std::vector<NodeId>& switches() const { return order_; }
  // The switch that an end port is cabled to, if it is.
  [[nodiscard]] std::optional<NodeId> leaf_of(PortId end) const;
  // Cables to the tier above, ordered so that the same place on every switch of a regular tree leads to the
  // same top switches.
  [[nodiscard]] const std::vector<Hop>& uplinks(NodeId node) const { return uplinks_[node]; }

  const Approach& approach(NodeId target);
  [[nodiscard]] int distance(const Approach& approach, NodeId node) const {
    return approach.distance[rank_[node]];
  }

  // Calls visit(Hop) for each way on from a switch that can reach the target, in the same order as uplinks().
  template <class Visit>
  void next_hops(const Approach& approach, NodeId node, Visit visit) const {
    const std::uint32_t rank = rank_[node];
    const bool descends = approach.descends[rank];
    for (const Hop& hop : descends ? outward_[node] : inward_[node]) {
      const std::uint32_t next = rank_[hop.to];
      if (approach.distance[next] + 1 == approach.distance[rank] && (!descends || approach.descends[next]))
        visit(hop);
    }
  }

  // 0 if the pair is not connected. A double, since a mesh can have more than an integer holds.
  double count_routes(HostPair pair);
  std::vector<Path> list_routes(HostPair pair, std::size_t limit);

 private:
  const Fabric& fabric_;
  std::vector<NodeId> order_;
  ByNode<std::uint32_t> rank_;
  ByNode<std::vector<Hop>> inward_;  // to switches of lower rank
  ByNode<std::vector<Hop>> outward_;
  ByNode<std::vector<Hop>> uplinks_;
  ByNode<Approach> approaches_;  // filled on demand
};

}  // namespace ibshare::routing
