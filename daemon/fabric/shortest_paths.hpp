#pragma once

#include <cstdint>
#include <span>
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

  // The ports that adaptive routing fills like this one, itself included, in order: those between the same
  // two kinds of switch, where a kind is equally far from each switch with hosts. A leaf's uplinks are
  // such.
  [[nodiscard]] std::span<const PortId> parallels(PortId port) const {
    return std::span(parallels_).subspan(parallels_at_[port].first, parallels_at_[port].second);
  }

 private:
  void find_parallels(const Fabric& fabric);

  struct Trunk {
    PortId port{};
    std::uint32_t leads_to = 0;
  };

  ByNode<std::uint32_t> index_;  // among the switches, by which the rest is indexed
  std::vector<std::vector<Trunk>> trunks_;
  ByNode<std::vector<std::uint8_t>> hops_to_;
  std::vector<PortId> parallels_;
  ByPort<std::pair<std::uint32_t, std::uint32_t>> parallels_at_;  // first and count
};

}  // namespace ibshare
