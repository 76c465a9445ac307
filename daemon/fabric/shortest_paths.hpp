#pragma once

#include <cstdint>
#include <vector>

#include "fabric/topology.hpp"

namespace ibshare {

// Every shortest path between switches: what adaptive routing may choose from.
class ShortestPaths {
 public:
  explicit ShortestPaths(const Fabric& fabric);

  // Calls `visit` with each port of a switch that leads closer to `to`, a switch with end ports.
  template <class Visit>
  void for_each_step(NodeId from, NodeId to, Visit visit) const {
    const std::vector<std::uint8_t>& hops = hops_to_[to];
    if (hops.empty()) return;
    const std::uint32_t here = index_[from];
    for (const Trunk trunk : trunks_[here]) {
      if (hops[trunk.leads_to] + 1 == hops[here]) visit(trunk.port);
    }
  }

 private:
  struct Trunk {
    PortId port{};
    std::uint32_t leads_to = 0;
  };

  ByNode<std::uint32_t> index_;  // among the switches, by which the rest is indexed
  std::vector<std::vector<Trunk>> trunks_;
  ByNode<std::vector<std::uint8_t>> hops_to_;
};

}  // namespace ibshare
