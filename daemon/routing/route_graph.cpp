#include "routing/route_graph.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <tuple>

#include "fabric/routes.hpp"

namespace ibshare::routing {
namespace {

using Trunks = ByNode<std::vector<RouteGraph::Hop>>;
constexpr int not_visited = std::numeric_limits<int>::max();

// Extends `order`, which holds the starting switches, breadth first over those whose depth is still open.
void visit_breadth_first(const Trunks& trunks, std::vector<NodeId>& order, ByNode<int>& depth) {
  for (const NodeId start : order) depth[start] = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (const RouteGraph::Hop hop : trunks[order[i]]) {
      if (depth[hop.to] != not_visited) continue;
      depth[hop.to] = depth[order[i]] + 1;
      order.push_back(hop.to);
    }
  }
}

// A switch with a few hosts beside many trunks is a spine that also serves storage or management, not a leaf.
std::vector<NodeId> find_leaves(const Fabric& fabric, const Trunks& trunks) {
  ByNode<std::size_t> hosts(fabric.nodes().size());
  for (const PortId port : fabric.host_ports()) ++hosts[fabric[fabric[port].peer].node];
  const std::size_t most = hosts.empty() ? 0 : *std::ranges::max_element(hosts);
  std::vector<NodeId> leaves = fabric.switches();
  const auto is_full_leaf = [&](NodeId node) { return hosts[node] * 2 > most; };
  std::erase_if(leaves, [&](NodeId node) {
    return !is_full_leaf(node) &&
           (hosts[node] == 0 || std::ranges::any_of(trunks[node], is_full_leaf, &RouteGraph::Hop::to));
  });
  return leaves;
}

// The leaf whose ranking turns fewest cables against the tiers. One that lacks an uplink would rule out every
// route through that spine.
std::optional<NodeId> best_root(const Trunks& trunks, const std::vector<NodeId>& leaves,
                                const ByNode<int>& tier) {
  std::optional<NodeId> best;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const NodeId leaf : leaves) {
    std::vector<NodeId> order{leaf};
    ByNode<int> depth(trunks.size(), not_visited);
    visit_breadth_first(trunks, order, depth);
    std::size_t turned = 0;
    for (const NodeId node : order) {
      turned += std::ranges::count_if(trunks[node], [&](RouteGraph::Hop hop) {
        return tier[hop.to] > tier[node] && depth[hop.to] > depth[node];
      });
    }
    if (turned < fewest) std::tie(best, fewest) = std::pair(leaf, turned);
  }
  return best;
}

}  // namespace

RouteGraph::RouteGraph(const Fabric& fabric) : fabric_(fabric) {
  const std::size_t nodes = fabric.nodes().size();
  Trunks trunks(nodes);
  for (const PortId port : fabric.ports().ids()) {
    const auto neighbour = leaf_of(port);
    if (neighbour && fabric.node_of(port).is_switch() && *neighbour != fabric[port].node)
      trunks[fabric[port].node].push_back({port, *neighbour});
  }
  const std::vector<NodeId> leaves = find_leaves(fabric, trunks);
  std::vector<NodeId> by_tier = leaves;
  ByNode<int> tier(nodes, not_visited);
  visit_breadth_first(trunks, by_tier, tier);

  // A switch's plane is the first top switch above it.
  ByNode<NodeId> plane(nodes);
  for (const NodeId node : by_tier | std::views::reverse) {
    std::optional<NodeId> first;
    for (const Hop hop : trunks[node]) {
      if (tier[hop.to] > tier[node]) first = std::min(first.value_or(plane[hop.to]), plane[hop.to]);
    }
    plane[node] = first.value_or(node);
  }

  std::vector<NodeId> roots = fabric.switches();
  if (const auto root = best_root(trunks, leaves, tier)) roots.insert(roots.begin(), *root);
  ByNode<int> depth(nodes, not_visited);
  for (const NodeId root : roots) {
    if (depth[root] != not_visited) continue;
    std::vector<NodeId> island{root};
    visit_breadth_first(trunks, island, depth);
    order_.insert(order_.end(), island.begin(), island.end());
  }
  rank_.resize(nodes);
  for (std::uint32_t rank = 0; rank < order_.size(); ++rank) rank_[order_[rank]] = rank;

  inward_ = outward_ = uplinks_ = Trunks(nodes);
  for (const NodeId node : order_) {
    std::ranges::sort(trunks[node], {}, [&](Hop hop) { return std::tuple(plane[hop.to], hop.to, hop.port); });
    for (const Hop hop : trunks[node]) {
      (rank_[hop.to] < rank_[node] ? inward_ : outward_)[node].push_back(hop);
      if (tier[hop.to] > tier[node]) uplinks_[node].push_back(hop);
    }
  }
  approaches_.resize(nodes);
}

std::optional<NodeId> RouteGraph::leaf_of(PortId end) const {
  if (!fabric_[end].linked() || !fabric_.node_of(fabric_[end].peer).is_switch()) return std::nullopt;
  return fabric_[fabric_[end].peer].node;
}

const RouteGraph::Approach& RouteGraph::approach(NodeId target) {
  Approach& approach = approaches_[target];
  if (!approach.distance.empty()) return approach;
  approach.distance.assign(order_.size(), unreachable);
  approach.descends.assign(order_.size(), false);
  const auto relax = [&](std::uint32_t rank, const std::vector<Hop>& hops) {
    for (const Hop hop : hops) {
      const int through = approach.distance[rank_[hop.to]] + 1;
      if (through < approach.distance[rank] && through < max_hops - 1)
        approach.distance[rank] = static_cast<std::uint8_t>(through);
    }
  };
  approach.distance[rank_[target]] = 0;
  // A switch that can reach the target outwards must, because a packet may have come to it that way.
  for (std::uint32_t rank = rank_[target] + 1; rank-- > 0;) {
    relax(rank, outward_[order_[rank]]);
    approach.descends[rank] = approach.distance[rank] != unreachable;
  }
  for (std::uint32_t rank = 0; rank < order_.size(); ++rank) {
    if (!approach.descends[rank]) relax(rank, inward_[order_[rank]]);
  }
  return approach;
}

double RouteGraph::count_routes(HostPair pair) {
  const auto first = leaf_of(pair.source);
  const auto last = leaf_of(pair.destination);
  if (!first || !last) return fabric_[pair.source].peer == pair.destination ? 1 : 0;
  const Approach& towards = approach(*last);
  std::map<NodeId, double> reached{{*first, 1}};
  while (!reached.empty() && !reached.contains(*last)) {
    std::map<NodeId, double> next;
    for (const auto& entry : reached)
      next_hops(towards, entry.first, [&](Hop hop) { next[hop.to] += entry.second; });
    reached = std::move(next);
  }
  return reached[*last];
}

std::vector<Path> RouteGraph::list_routes(HostPair pair, std::size_t limit) {
  const auto first = leaf_of(pair.source);
  const auto last = leaf_of(pair.destination);
  Path path{pair.source};
  if (!first || !last) return std::vector<Path>(fabric_[pair.source].peer == pair.destination ? 1 : 0, path);
  const Approach& towards = approach(*last);
  std::vector<Path> routes;
  const std::function<void(NodeId)> walk = [&](NodeId node) {
    if (routes.size() == limit) return;
    if (node == *last) return routes.emplace_back(path).push_back(fabric_[pair.destination].peer);
    next_hops(towards, node, [&](Hop hop) {
      path.push_back(hop.port);
      walk(hop.to);
      path.pop_back();
    });
  };
  walk(*first);
  return routes;
}

}  // namespace ibshare::routing
