#include "routing/route_choice.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

#include "routing/route_colouring.hpp"
#include "routing/route_tables.hpp"

namespace ibshare::routing {
namespace {

// The pairs that end at one port, and their routes between switches.
struct Sink {
  PortId destination{};
  NodeId leaf{};
  std::vector<PortId> sources;
  std::map<NodeId, PortId> entries;
};

// Routes for all pairs, and the load that they put on the trunks.
class Routing {
 public:
  Routing(RouteGraph& graph, std::vector<Sink> sinks, Objective objective)
      : graph_(&graph),
        objective_(objective),
        sinks_(std::move(sinks)),
        load_(graph.fabric().ports().size()),
        best_(graph.fabric().nodes().size()) {}

  [[nodiscard]] const std::vector<Sink>& sinks() const { return sinks_; }

  // Lower is better.
  [[nodiscard]] std::tuple<std::int64_t, std::int64_t, double> rank() const {
    const auto used = std::ranges::count_if(load_, [](std::int64_t load) { return load > 0; });
    if (objective_ == Objective::pack) return {used, 0, 0};
    return {*std::ranges::max_element(load_), -used, cost_};
  }

  // `proposals` has a route, or an empty one, for the first source of each sink.
  void start(const std::vector<Path>& proposals) {
    for (std::size_t i = 0; i < proposals.size(); ++i) {
      if (is_allowed(sinks_[i], proposals[i])) enter(sinks_[i], proposals[i]);
    }
    // Those with a proposal first, so that the others route around them.
    std::ranges::stable_partition(sinks_, [](const Sink& sink) { return !sink.entries.empty(); });
    for (Sink& sink : sinks_) route_all(sink);
  }

  // Takes up one sink's routes at a time and lays them again, until that stops helping.
  void improve() {
    for (int pass = 0; pass < 8 && (objective_ == Objective::pack || std::get<0>(rank()) > 1); ++pass) {
      const double at_start = cost_;
      for (Sink& sink : sinks_) {
        const double before = cost_;
        carry_all(sink, -1);
        auto old_entries = std::exchange(sink.entries, {});
        route_all(sink);
        if (cost_ <= before) continue;
        carry_all(sink, -1);
        sink.entries = std::move(old_entries);
        carry_all(sink, +1);
      }
      if (cost_ > at_start * 0.999) break;
    }
  }

  // Tries every combination that could use fewer trunks than `best`, as far as the steps go.
  void search_fewest(std::size_t sink_index, std::size_t source_index, Routing& best, int& steps) {
    if (cost_ >= best.cost_ || --steps < 0) return;
    if (sink_index == sinks_.size()) {
      best = *this;
      return;
    }
    Sink& sink = sinks_[sink_index];
    if (source_index == sink.sources.size()) return search_fewest(sink_index + 1, 0, best, steps);
    const PortId source = sink.sources[source_index];
    for (const Path& path : graph_->list_routes({source, sink.destination}, 64)) {
      if (--steps < 0 || !is_allowed(sink, path)) continue;
      const auto old_entries = sink.entries;
      enter(sink, path);
      carry(sink, source, +1);
      search_fewest(sink_index, source_index + 1, best, steps);
      carry(sink, source, -1);
      sink.entries = old_entries;
    }
  }

 private:
  struct Best {
    std::uint64_t search = 0;
    double cost = 0;
    RouteGraph::Hop hop;
  };

  // A steep curve makes relieving the busiest link worth most.
  [[nodiscard]] double cost_at(std::int64_t load) const {
    const auto square = static_cast<double>(load * load);
    return objective_ == Objective::pack ? std::min(square, 1.0) : square * square;
  }
  [[nodiscard]] NodeId far_end(PortId port) const { return *graph_->leaf_of(port); }
  static std::span<const PortId> trunks_of(const Path& path) {
    return std::span(path).subspan(1, path.size() - 2);
  }

  bool is_allowed(const Sink& sink, const Path& path) {
    const RouteGraph::Approach& approach = graph_->approach(sink.leaf);
    return !path.empty() && std::ranges::all_of(trunks_of(path), [&](PortId port) {
      const NodeId node = graph_->fabric()[port].node;
      if (const auto entry = sink.entries.find(node); entry != sink.entries.end())
        return entry->second == port;
      bool offered = false;
      graph_->next_hops(approach, node, [&](RouteGraph::Hop hop) { offered = offered || hop.port == port; });
      return offered;
    });
  }

  void enter(Sink& sink, const Path& path) const {
    for (const PortId port : trunks_of(path)) sink.entries.emplace(graph_->fabric()[port].node, port);
  }

  void carry(const Sink& sink, PortId source, int change) {
    for (NodeId node = far_end(source); node != sink.leaf;) {
      const PortId port = sink.entries.at(node);
      cost_ += cost_at(load_[port] + change) - cost_at(load_[port]);
      load_[port] += change;
      node = far_end(port);
    }
  }
  void carry_all(const Sink& sink, int change) {
    for (const PortId source : sink.sources) carry(sink, source, change);
  }

  void route_all(Sink& sink) {
    const RouteGraph::Approach& approach = graph_->approach(sink.leaf);
    for (const PortId source : sink.sources) {
      ++search_;
      cheapest_from(far_end(source), sink, approach);
      for (NodeId node = far_end(source); node != sink.leaf; node = best_[node].hop.to)
        sink.entries.emplace(node, best_[node].hop.port);
      carry(sink, source, +1);
    }
  }

  double cheapest_from(NodeId node, const Sink& sink, const RouteGraph::Approach& approach) {
    if (node == sink.leaf) return 0;
    if (best_[node].search == search_) return best_[node].cost;
    Best best{search_, std::numeric_limits<double>::infinity()};
    const auto consider = [&](RouteGraph::Hop hop) {
      const double here = cost_at(load_[hop.port] + 1) - cost_at(load_[hop.port]);
      if (here >= best.cost) return;
      if (const double cost = here + cheapest_from(hop.to, sink, approach); cost < best.cost)
        best = {search_, cost, hop};
    };
    if (const auto entry = sink.entries.find(node); entry != sink.entries.end()) {
      consider({entry->second, far_end(entry->second)});
    } else {
      graph_->next_hops(approach, node, consider);
    }
    best_[node] = best;
    return best.cost;
  }

  RouteGraph* graph_;
  Objective objective_;
  std::vector<Sink> sinks_;
  ByPort<std::int64_t> load_;
  double cost_ = 0;
  ByNode<Best> best_;  // of the latest search
  std::uint64_t search_ = 0;
};

// Only pairs on different switches have a choice.
std::vector<Sink> sinks_of(RouteGraph& graph, std::span<const HostPair> pairs) {
  std::map<PortId, std::vector<PortId>> sources;
  for (const HostPair pair : pairs) {
    const auto first = graph.leaf_of(pair.source);
    const auto last = graph.leaf_of(pair.destination);
    if (first && last && first != last &&
        graph.distance(graph.approach(*last), *first) != RouteGraph::unreachable) {
      sources[pair.destination].push_back(pair.source);
    }
  }
  std::vector<Sink> sinks;
  sinks.reserve(sources.size());
  for (auto& [destination, from] : sources)
    sinks.push_back({destination, *graph.leaf_of(destination), std::move(from)});
  return sinks;
}

Routing best_routing(RouteGraph& graph, const std::vector<Sink>& sinks, Objective objective) {
  const Routing blank(graph, sinks, objective);
  const auto improved = [&](const std::vector<Path>& proposals) {
    Routing routing = blank;
    routing.start(proposals);
    routing.improve();
    return routing;
  };
  if (objective == Objective::pack) {
    // On a regular tree the greedy choice is already the best. On a damaged one it is a set-cover problem.
    Routing best = improved({});
    std::size_t pairs = 0;
    for (const Sink& sink : sinks) pairs += sink.sources.size();
    int steps = 1'000'000;
    if (pairs <= 64) Routing(blank).search_fewest(0, 0, best, steps);
    return best;
  }
  std::vector<HostPair> first_pairs;
  first_pairs.reserve(sinks.size());
  for (const Sink& sink : sinks) first_pairs.push_back({sink.sources.front(), sink.destination});
  Routing coloured = improved(evenly_coloured_routes(graph, first_pairs));
  if (std::get<0>(coloured.rank()) <= 1) return coloured;
  Routing greedy = improved({});
  return greedy.rank() < coloured.rank() ? greedy : coloured;
}

}  // namespace

Routes choose_routes(RouteGraph& graph, std::span<const HostPair> pairs, Objective objective) {
  const Routing routing = best_routing(graph, sinks_of(graph, pairs), objective);
  FixedEntries fixed;
  for (const Sink& sink : routing.sinks()) fixed[sink.destination] = sink.entries;
  return complete_tables(graph, fixed);
}

}  // namespace ibshare::routing
