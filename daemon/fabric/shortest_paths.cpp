#include "fabric/shortest_paths.hpp"

#include "fabric/routes.hpp"

namespace ibshare {

ShortestPaths::ShortestPaths(const Fabric& fabric)
    : index_(fabric.nodes().size()), hops_to_(fabric.nodes().size()) {
  constexpr std::uint8_t out_of_reach = 0xff;
  for (const NodeId node : fabric.switches()) {
    index_[node] = trunks_.size();
    trunks_.emplace_back();
  }
  for (const PortId id : fabric.ports().ids()) {
    const Port& port = fabric[id];
    if (!port.linked() || !fabric[port.node].is_switch()) continue;
    if (fabric.node_of(port.peer).is_switch()) {
      trunks_[index_[port.node]].push_back({id, index_[fabric[port.peer].node]});
    } else {
      hops_to_[port.node].resize(trunks_.size(), out_of_reach);
    }
  }
  for (const NodeId target : hops_to_.ids()) {
    std::vector<std::uint8_t>& hops = hops_to_[target];
    if (hops.empty()) continue;
    std::vector queue{index_[target]};
    hops[queue.front()] = 0;
    for (std::size_t next = 0; next < queue.size() && hops[queue[next]] < max_hops; ++next) {
      const std::uint32_t here = queue[next];
      for (const Trunk trunk : trunks_[here]) {
        if (hops[trunk.leads_to] != out_of_reach) continue;
        hops[trunk.leads_to] = hops[here] + 1;
        queue.push_back(trunk.leads_to);
      }
    }
  }
}

}  // namespace ibshare
