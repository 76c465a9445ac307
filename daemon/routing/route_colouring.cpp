#include "routing/route_colouring.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace ibshare::routing {
namespace {

// Colours edges between senders (side 0) and receivers (side 1) so that no colour repeats at a vertex. A
// switch with more edges than colours is split into several vertices.
class EdgeColouring {
 public:
  explicit EdgeColouring(std::size_t colours) : colours_(colours) {}

  void add(NodeId sender, NodeId receiver) {
    const auto edge = static_cast<int>(edges_.size());
    const std::array<std::size_t, 2> ends{vertex_with_room(0, sender), vertex_with_room(1, receiver)};
    const std::size_t colour = free_colour(ends[0], edge);
    if (slot(ends[1], colour) != none) swap_along_chain(ends[1], colour, free_colour(ends[1], edge));
    edges_.push_back({ends, colour});
    mark(edge, edge);
  }
  [[nodiscard]] std::size_t colour_of(std::size_t edge) const { return edges_[edge].colour; }

 private:
  static constexpr int none = -1;

  struct Edge {
    std::array<std::size_t, 2> ends;
    std::size_t colour;
  };
  struct Filling {
    std::size_t vertex = 0;
    std::size_t edges = 0;
  };

  int& slot(std::size_t vertex, std::size_t colour) { return slots_[vertex * colours_ + colour]; }
  void mark(int edge, int value) {
    for (const std::size_t vertex : edges_[edge].ends) slot(vertex, edges_[edge].colour) = value;
  }

  std::size_t vertex_with_room(int side, NodeId node) {
    Filling& filling = fillings_[{side, node}];
    if (filling.edges++ % colours_ == 0) {
      filling.vertex = slots_.size() / colours_;
      slots_.resize(slots_.size() + colours_, none);
    }
    return filling.vertex;
  }

  // Starting at a different colour each time spreads a light load over all the switches above.
  std::size_t free_colour(std::size_t vertex, std::size_t start) {
    while (slot(vertex, start % colours_) != none) ++start;
    return start % colours_;
  }

  // Frees `taken` at a vertex by exchanging two colours along the path on which they alternate.
  void swap_along_chain(std::size_t vertex, std::size_t taken, std::size_t spare) {
    std::vector<int> chain;
    for (std::size_t colour = taken; slot(vertex, colour) != none; colour = taken + spare - colour) {
      chain.push_back(slot(vertex, colour));
      const auto& ends = edges_[chain.back()].ends;
      vertex = ends[0] + ends[1] - vertex;
    }
    for (const int edge : chain) mark(edge, none);
    for (const int edge : chain) {
      edges_[edge].colour = taken + spare - edges_[edge].colour;
      mark(edge, edge);
    }
  }

  std::size_t colours_;
  std::vector<Edge> edges_;
  std::vector<int> slots_;  // the edge of each colour at each vertex
  std::map<std::pair<int, NodeId>, Filling> fillings_;
};

// A route that grows from both of its ends until they meet.
struct Climb {
  NodeId sender{};
  NodeId receiver{};
  Path up;
  Path down;  // backwards
};

// False once no route can climb further.
bool climb_one_tier(const RouteGraph& graph, std::vector<Climb>& climbs) {
  std::map<std::size_t, std::vector<Climb*>> by_uplinks;
  for (Climb& climb : climbs) {
    const std::size_t uplinks =
        std::min(graph.uplinks(climb.sender).size(), graph.uplinks(climb.receiver).size());
    if (climb.sender != climb.receiver && uplinks > 0) by_uplinks[uplinks].push_back(&climb);
  }
  for (const auto& [uplinks, group] : by_uplinks) {
    EdgeColouring colouring(uplinks);
    for (const Climb* climb : group) colouring.add(climb->sender, climb->receiver);
    for (std::size_t edge = 0; edge < group.size(); ++edge) {
      Climb& climb = *group[edge];
      const RouteGraph::Hop up = graph.uplinks(climb.sender)[colouring.colour_of(edge)];
      const RouteGraph::Hop down = graph.uplinks(climb.receiver)[colouring.colour_of(edge)];
      climb.up.push_back(up.port);
      climb.down.push_back(graph.fabric()[down.port].peer);
      climb.sender = up.to;
      climb.receiver = down.to;
    }
  }
  return !by_uplinks.empty();
}

}  // namespace

std::vector<Path> evenly_coloured_routes(const RouteGraph& graph, std::span<const HostPair> pairs) {
  std::vector<Climb> climbs;
  for (const HostPair pair : pairs) {
    climbs.push_back({*graph.leaf_of(pair.source),
                      *graph.leaf_of(pair.destination),
                      {pair.source},
                      {graph.fabric()[pair.destination].peer}});
  }
  while (climb_one_tier(graph, climbs)) continue;
  std::vector<Path> routes;
  for (Climb& climb : climbs) {
    climb.up.insert(climb.up.end(), climb.down.rbegin(), climb.down.rend());
    routes.push_back(climb.sender == climb.receiver ? std::move(climb.up) : Path{});
  }
  return routes;
}

}  // namespace ibshare::routing
