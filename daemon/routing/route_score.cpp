#include "routing/route_score.hpp"

#include <algorithm>
#include <map>

namespace ibshare::routing {
namespace {

class LoadTally {
 public:
  LoadTally(const Fabric& fabric, const Routes& routes)
      : fabric_(fabric), routes_(routes), load_(fabric.ports().size()) {}

  // Counts `count` pairs that all go as this one does from its first switch on. False if they do not arrive.
  bool add(HostPair pair, std::uint64_t count) {
    const Path path = trace(fabric_, routes_, pair.source, fabric_[pair.destination].lid);
    score_.pairs += count;
    if (path.empty()) {
      score_.unreachable += count;
      if (!score_.first_unreachable) score_.first_unreachable = pair;
      return false;
    }
    for (const PortId port : std::span(path).subspan(1)) load_[port] += count;
    total_length_ += count * path.size();
    score_.max_length = std::max(score_.max_length, path.size());
    return true;
  }
  void add_sent(PortId source, std::uint64_t count) { load_[source] += count; }

  RouteScore finish() {
    const auto carries_data = [&](PortId port) {
      return fabric_.node_of(port).type != NodeType::adapter || fabric_.is_host_port(port);
    };
    for (const PortId port : load_.ids()) {
      const PortId peer = fabric_[port].peer;
      if (peer == no_port || !carries_data(port) || !carries_data(peer)) continue;
      ++score_.links_total;
      if (load_[port] == 0) continue;
      ++score_.links_used;
      score_.max_link_load = std::max(score_.max_link_load, load_[port]);
      if (load_[port] > score_.max_trunk_load && fabric_.node_of(port).is_switch() &&
          fabric_.node_of(peer).is_switch()) {
        score_.max_trunk_load = load_[port];
        score_.busiest_trunk = port;
      }
    }
    const std::uint64_t routed = score_.pairs - score_.unreachable;
    score_.mean_length = routed == 0 ? 0 : static_cast<double>(total_length_) / static_cast<double>(routed);
    return score_;
  }

 private:
  const Fabric& fabric_;
  const Routes& routes_;
  ByPort<std::uint64_t> load_;
  RouteScore score_;
  std::uint64_t total_length_ = 0;
};

}  // namespace

RouteScore score_pairs(const Fabric& fabric, const Routes& routes, std::span<const HostPair> pairs) {
  LoadTally tally(fabric, routes);
  for (const HostPair pair : pairs) {
    if (tally.add(pair, 1)) tally.add_sent(pair.source, 1);
  }
  return tally.finish();
}

RouteScore score_all_pairs(const Fabric& fabric, const Routes& routes, std::span<const PortId> ports) {
  const auto attachment = [&](PortId port) { return fabric[fabric[port].peer].node; };
  std::map<NodeId, std::vector<PortId>> by_leaf;
  for (const PortId port : ports) by_leaf[attachment(port)].push_back(port);
  LoadTally tally(fabric, routes);
  for (const auto& [leaf, sources] : by_leaf) {
    std::vector<PortId> reached_here;
    std::uint64_t reached = 0;
    for (const PortId destination : ports) {
      const bool local = attachment(destination) == leaf;
      if (local && sources.size() == 1) continue;
      if (!tally.add({sources[sources[0] == destination ? 1 : 0], destination},
                     sources.size() - (local ? 1 : 0)))
        continue;
      ++reached;
      if (local) reached_here.push_back(destination);
    }
    for (const PortId source : sources)
      tally.add_sent(source, reached - std::ranges::count(reached_here, source));
  }
  return tally.finish();
}

}  // namespace ibshare::routing
