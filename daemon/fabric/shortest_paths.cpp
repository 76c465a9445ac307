#include "fabric/shortest_paths.hpp"

#include <algorithm>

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
  find_parallels(fabric);
}

void ShortestPaths::find_parallels(const Fabric& fabric) {
  // A hash of a switch's distances stands for its kind.
  std::vector<std::uint64_t> kinds(trunks_.size());
  // Only leaves count: with SHARP every switch has an end port, and no two would be alike.
  ByNode<bool> is_leaf(fabric.nodes().size());
  for (const PortId host : fabric.host_ports()) is_leaf[fabric[fabric[host].peer].node] = true;
  for (const NodeId leaf : hops_to_.ids()) {
    if (!is_leaf[leaf]) continue;
    const std::vector<std::uint8_t>& hops = hops_to_[leaf];
    for (std::size_t i = 0; i < hops.size(); ++i) kinds[i] = (kinds[i] + hops[i] + 1) * 0x9e3779b97f4a7c15;
  }
  std::vector<std::pair<std::pair<std::uint64_t, std::uint64_t>, PortId>> sorted;
  for (std::size_t from = 0; from < trunks_.size(); ++from) {
    for (const Trunk trunk : trunks_[from])
      sorted.push_back({{kinds[from], kinds[trunk.leads_to]}, trunk.port});
  }
  std::ranges::sort(sorted);
  for (const PortId port : fabric.ports().ids()) {
    parallels_.push_back(port);
    parallels_at_.emplace_back(raw(port), 1);
  }
  for (std::size_t first = 0, end = 0; first < sorted.size(); first = end) {
    while (end < sorted.size() && sorted[end].first == sorted[first].first)
      parallels_.push_back(sorted[end++].second);
    for (std::size_t i = first; i < end; ++i)
      parallels_at_[sorted[i].second] = {parallels_at_.size() + first, end - first};
  }
}

}  // namespace ibshare
