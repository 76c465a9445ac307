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

  ByPort<std::uint32_t> load(fabric.ports().size());
  ByNode<int> distance(fabric.nodes().size());
  std::vector<PortId> closer;
  for (const NodeId root : switches) {
    const std::vector<Delivery> deliveries = deliveries_of(fabric, root);
    for (const Delivery& delivery : deliveries) routes.tables[root][raw(delivery.lid)] = delivery.last_port;
    for (const NodeId node : spread_from(fabric, root, distance)) {
      if (node == root) continue;
      closer.clear();
      for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
        const PortId port = fabric.port(node, number);
        if (fabric[port].linked() && distance[fabric[fabric[port].peer].node] == distance[node] - 1) {
          closer.push_back(port);
        }
      }
      for (const Delivery& delivery : deliveries) {
        const PortId best = *std::ranges::min_element(closer, {}, [&](PortId port) { return load[port]; });
        load[best] += delivery.to_host ? 1 : 0;
        routes.tables[node][raw(delivery.lid)] = fabric[best].number;
      }
    }
  }
  return routes;
}

}  // namespace ibshare
