#include "fabric/routes.hpp"

#include <algorithm>
#include <limits>

#include "fabric/follow_route.hpp"

namespace ibshare {
namespace {

constexpr int unreached = std::numeric_limits<int>::max();

// Switches in order of distance from `root`, which comes first.
std::vector<NodeId> spread_from(const Fabric& fabric, NodeId root, ByNode<int>& distance) {
  std::ranges::fill(distance, unreached);
  distance[root] = 0;
  std::vector<NodeId> order{root};
  for (std::size_t i = 0; i < order.size(); ++i) {
    const NodeId node = order[i];
    for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
      const Port& port = fabric[fabric.port(node, number)];
      if (!port.linked()) continue;
      const NodeId neighbour = fabric[port.peer].node;
      if (!fabric[neighbour].is_switch() || distance[neighbour] != unreached) continue;
      distance[neighbour] = distance[node] + 1;
      order.push_back(neighbour);
    }
  }
  return order;
}

std::vector<PortId> ports_toward_root(const Fabric& fabric, NodeId node, const ByNode<int>& distance) {
  std::vector<PortId> closer;
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    const PortId port = fabric.port(node, number);
    if (fabric[port].linked() && distance[fabric[fabric[port].peer].node] == distance[node] - 1)
      closer.push_back(port);
  }
  return closer;
}

struct Delivery {
  Lid lid;
  std::uint8_t last_port;
  bool to_host;
};

// Every LID that a switch delivers itself: its own, and those of the end ports cabled to it.
std::vector<Delivery> deliveries_of(const Fabric& fabric, NodeId node) {
  std::vector<Delivery> out;
  for (unsigned number = 0; number <= fabric[node].port_count; ++number) {
    const PortId end = number == 0 ? fabric[node].port0 : fabric[fabric.port(node, number)].peer;
    if (end == no_port || (number != 0 && fabric.node_of(end).is_switch())) continue;
    for (unsigned offset = 0; offset < 1U << fabric[end].lmc; ++offset) {
      const auto lid = static_cast<Lid>(raw(fabric[end].lid) + offset);
      if (fabric.find_port(lid) != end) continue;
      out.push_back({lid, static_cast<std::uint8_t>(number), fabric.is_host_port(end)});
    }
  }
  return out;
}

}  // namespace

std::vector<PortId> trace(const Fabric& fabric, const Routes& routes, PortId source, Lid destination) {
  std::vector<PortId> path;
  if (!follow_route(fabric, routes, source, destination, [&](PortId port) { path.push_back(port); }))
    return {};
  return path;
}

Routes balanced_shortest_paths(const Fabric& fabric) {
  Routes routes;
  routes.tables.resize(fabric.nodes().size());
  const std::vector<NodeId> switches = fabric.switches();
  for (const NodeId node : switches) routes.tables[node].assign(raw(fabric.max_lid()) + 1U, no_route);

  ByNode<std::uint32_t> hosts(fabric.nodes().size());
  for (const PortId port : fabric.host_ports()) ++hosts[fabric[fabric[port].peer].node];
  ByPort<std::uint64_t> load(fabric.ports().size());  // pairs of hosts
  ByNode<int> distance(fabric.nodes().size());
  ByNode<std::vector<std::uint32_t>> sources(fabric.nodes().size());  // by delivery, hosts routed through
  std::vector<std::uint64_t> ranks;
  for (const NodeId root : switches) {
    const std::vector<Delivery> deliveries = deliveries_of(fabric, root);
    for (const Delivery& delivery : deliveries) routes.tables[root][raw(delivery.lid)] = delivery.last_port;
    const std::vector<NodeId> order = spread_from(fabric, root, distance);
    for (const NodeId node : order) sources[node].assign(deliveries.size(), hosts[node]);
    // From the far end inward, so that a switch counts only the traffic that really passes through it.
    for (const NodeId node : order | std::views::drop(1) | std::views::reverse) {
      const std::vector<PortId> closer = ports_toward_root(fabric, node, distance);
      // The index in the low byte makes the first of equal ports the least.
      ranks.clear();
      for (const PortId port : closer) ranks.push_back(load[port] << 8 | ranks.size());
      for (std::size_t i = 0; i < deliveries.size(); ++i) {
        const std::size_t least = std::ranges::min(ranks) & 0xff;
        const Port& best = fabric[closer[least]];
        routes.tables[node][raw(deliveries[i].lid)] = best.number;
        if (!deliveries[i].to_host) continue;
        ranks[least] += std::uint64_t{sources[node][i]} << 8;
        sources[fabric[best.peer].node][i] += sources[node][i];
      }
      for (std::size_t i = 0; i < closer.size(); ++i) load[closer[i]] = ranks[i] >> 8;
    }
  }
  return routes;
}

}  // namespace ibshare
