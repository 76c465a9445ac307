#include "routing/route_tables.hpp"

#include <algorithm>

namespace ibshare::routing {
namespace {

class TableFiller {
 public:
  TableFiller(RouteGraph& graph, const FixedEntries& fixed)
      : graph_(graph),
        fabric_(graph.fabric()),
        fixed_(fixed),
        hosts_(fabric_.nodes().size()),
        senders_(fabric_.nodes().size()),
        load_(fabric_.ports().size()) {
    routes_.tables.resize(fabric_.nodes().size());
    for (const NodeId node : graph.switches())
      routes_.tables[node].assign(raw(fabric_.max_lid()) + 1U, no_route);
    for (const PortId port : fabric_.host_ports()) ++hosts_[fabric_[fabric_[port].peer].node];
  }

  Routes fill() {
    for (const NodeId target : graph_.switches()) {
      find_choices(target);
      route_to(fabric_[target].port0, target, 0);
      for (unsigned number = 1; number <= fabric_[target].port_count; ++number) {
        const PortId end = fabric_[fabric_.port(target, number)].peer;
        if (end != no_port && !fabric_.node_of(end).is_switch()) route_to(end, target, number);
      }
    }
    return std::move(routes_);
  }

 private:
  struct Choice {
    NodeId node{};
    std::vector<RouteGraph::Hop> hops;
  };

  // Farthest first, so that a switch knows how many senders come through it before it chooses.
  void find_choices(NodeId target) {
    const RouteGraph::Approach& approach = graph_.approach(target);
    choices_.clear();
    for (const NodeId node : graph_.switches()) {
      Choice choice{node};
      graph_.next_hops(approach, node, [&](RouteGraph::Hop hop) { choice.hops.push_back(hop); });
      if (!choice.hops.empty()) choices_.push_back(std::move(choice));
    }
    std::ranges::stable_sort(choices_, std::greater(),
                             [&](const Choice& choice) { return graph_.distance(approach, choice.node); });
  }

  void route_to(PortId end, NodeId target, unsigned last_port) {
    const auto fixed = fixed_.find(end);
    for (unsigned offset = 0; offset < 1U << fabric_[end].lmc; ++offset) {
      const auto lid = static_cast<Lid>(raw(fabric_[end].lid) + offset);
      if (fabric_.find_port(lid) != end) continue;
      routes_.tables[target][raw(lid)] = static_cast<std::uint8_t>(last_port);
      const bool carries_data = fabric_.is_host_port(end);
      for (const Choice& choice : choices_) senders_[choice.node] = carries_data ? hosts_[choice.node] : 0;
      for (const Choice& choice : choices_) {
        RouteGraph::Hop hop = *std::ranges::min_element(
            choice.hops, {}, [&](RouteGraph::Hop other) { return load_[other.port]; });
        if (fixed != fixed_.end() && fixed->second.contains(choice.node)) {
          hop = *std::ranges::find(choice.hops, fixed->second.at(choice.node), &RouteGraph::Hop::port);
        }
        load_[hop.port] += senders_[choice.node];
        senders_[hop.to] += senders_[choice.node];
        routes_.tables[choice.node][raw(lid)] = fabric_[hop.port].number;
      }
    }
  }

  RouteGraph& graph_;
  const Fabric& fabric_;
  const FixedEntries& fixed_;
  ByNode<std::uint64_t> hosts_;
  ByNode<std::uint64_t> senders_;  // to the present LID
  ByPort<std::uint64_t> load_;
  std::vector<Choice> choices_;  // towards the present switch
  Routes routes_;
};

}  // namespace

Routes complete_tables(RouteGraph& graph, const FixedEntries& fixed) {
  return TableFiller(graph, fixed).fill();
}

}  // namespace ibshare::routing
