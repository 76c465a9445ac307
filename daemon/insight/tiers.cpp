#include "insight/tiers.hpp"

#include <algorithm>
#include <cstring>

namespace ibshare::insight {
namespace {

using Neighbours = ByNode<std::vector<NodeId>>;

Neighbours neighbouring_switches(const Fabric& fabric) {
  Neighbours neighbours(fabric.nodes().size());
  for (const Port& port : fabric.ports()) {
    if (port.linked() && fabric[port.node].is_switch() && fabric.node_of(port.peer).is_switch()) {
      neighbours[port.node].push_back(fabric[port.peer].node);
    }
  }
  return neighbours;
}

// A pod whose hosts are all down hangs from the cores, and would seem to be tiers above them.
void fold_strays(ByNode<std::size_t>& heights, const std::vector<NodeId>& switches) {
  constexpr std::size_t core = 2;
  const auto cores = std::ranges::count(heights, core);
  const auto above = std::ranges::count_if(heights, [](std::size_t height) { return height > core; });
  if (above * 4 > cores) return;
  for (const NodeId node : switches) {
    if (heights[node] > core) heights[node] = 2 * core - std::min(heights[node], 2 * core);
  }
}

// Hops to the nearest leaf. A spine may carry a manager's host, so a few hosts do not make a leaf.
ByNode<std::size_t> heights_of(const Fabric& fabric, const Neighbours& neighbours) {
  const std::vector<NodeId> switches = fabric.switches();
  ByNode<std::size_t> hosts(fabric.nodes().size());
  for (const NodeId node : switches) hosts[node] = hosts_on(fabric, node).size();
  ByNode<std::size_t> heights(fabric.nodes().size());
  ByNode<bool> seen(fabric.nodes().size());
  std::vector<NodeId> queue;
  for (const NodeId node : switches) {
    const auto dwarfs = [&](NodeId other) { return hosts[other] > 4 * hosts[node]; };
    if (hosts[node] == 0 || std::ranges::any_of(neighbours[node], dwarfs)) continue;
    seen[node] = true;
    queue.push_back(node);
  }
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const NodeId other : neighbours[queue[next]]) {
      if (seen[other]) continue;
      seen[other] = true;
      heights[other] = heights[queue[next]] + 1;
      queue.push_back(other);
    }
  }
  fold_strays(heights, switches);
  return heights;
}

// A pod is what the two lowest tiers connect. Pods are numbered from 1 in the order of their first leaf.
ByNode<double> pods_of(const std::vector<NodeId>& leaves, const Neighbours& neighbours,
                       const ByNode<std::size_t>& heights) {
  ByNode<double> pods(heights.size());
  double count = 0;
  for (const NodeId leaf : leaves) {
    if (pods[leaf] > 0) continue;
    pods[leaf] = ++count;
    for (std::vector<NodeId> open{leaf}; !open.empty();) {
      const NodeId node = open.back();
      open.pop_back();
      for (const NodeId other : neighbours[node]) {
        if (heights[other] > 1 || pods[other] > 0) continue;
        pods[other] = count;
        open.push_back(other);
      }
    }
  }
  return pods;
}

}  // namespace

std::vector<PortId> hosts_on(const Fabric& fabric, NodeId node) {
  std::vector<PortId> hosts;
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    const PortId peer = fabric[fabric.port(node, number)].peer;
    if (peer != no_port && fabric.is_host_port(peer)) hosts.push_back(peer);
  }
  return hosts;
}

std::vector<std::vector<NodeId>> arrange_in_tiers(const Fabric& fabric) {
  const Neighbours neighbours = neighbouring_switches(fabric);
  const ByNode<std::size_t> heights = heights_of(fabric, neighbours);
  std::vector<NodeId> switches = fabric.switches();
  std::ranges::stable_sort(switches, [&](NodeId a, NodeId b) {
    return strverscmp(fabric[a].description.c_str(), fabric[b].description.c_str()) < 0;
  });
  std::vector<std::vector<NodeId>> tiers;
  for (const NodeId node : switches) {
    tiers.resize(std::max(tiers.size(), heights[node] + 1));
    tiers[heights[node]].push_back(node);
  }
  if (tiers.empty()) return tiers;

  ByNode<double> keys = pods_of(tiers[0], neighbours, heights);
  ByNode<double> places(fabric.nodes().size());
  for (std::size_t height = 0; height < tiers.size(); ++height) {
    for (const NodeId node : tiers[height]) {
      double sum = 0;
      double below = 0;
      for (const NodeId other : neighbours[node]) {
        if (heights[other] >= height) continue;
        sum += places[other];
        ++below;
      }
      if (below > 0) keys[node] = sum / below;
    }
    std::ranges::stable_sort(tiers[height], {}, [&](NodeId node) { return keys[node]; });
    for (std::size_t place = 0; place < tiers[height].size(); ++place) places[tiers[height][place]] = place;
  }
  return tiers;
}

}  // namespace ibshare::insight
