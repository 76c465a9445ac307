#pragma once

#include <span>

#include "fabric/shortest_paths.hpp"
#include "lab/engine/random.hpp"
#include "lab/runner/scenario.hpp"

// The traffic of collectives, and the links that it takes.
namespace ibshare::lab {

enum class Pattern : std::uint8_t { ring, all_to_all, incast };
inline constexpr std::array patterns{Pattern::ring, Pattern::all_to_all, Pattern::incast};
std::string_view to_string(Pattern pattern);

void shuffle(std::vector<PortId>& ports, Random& random);

// Whom the member at that place sends to: the next, the others, or the first. In an all-to-all of more than
// `most` others they are the next `most`, so that each member also hears from as many.
std::vector<PortId> receivers_of(Pattern pattern, std::span<const PortId> members, std::size_t sender,
                                 std::size_t most = SIZE_MAX);

// Follows a scenario's routes. Adaptive routing is taken to divide evenly at each switch, until balance().
class Ways {
 public:
  struct Use {
    PortId link{};
    double fraction = 1;  // of the pair's traffic
  };
  struct Demand {
    HostPair pair;
    Gbps rate = 0;
  };

  // Both must outlive it.
  Ways(const Fabric& fabric, const Routes& routes, bool adaptive);

  // Each link once; none without a route. Valid until the next call.
  std::span<const Use> between(HostPair pair);
  // Has adaptive routing steer around the links that this traffic would overload, as it does in the engine.
  void balance(std::span<const Demand> demands);

 private:
  struct Switch {
    double appeal = 0;  // of the ways on from here; 0 until they have been explored
    double arriving = 0;
    std::size_t exits = 0;
  };

  [[nodiscard]] NodeId end_of(PortId link) const { return fabric_[fabric_[link].peer].node; }
  double explore(NodeId from, NodeId to);
  // Adds to `uses_` the trunks by which what arrives at the explored switches goes on, and forgets those.
  void flood(NodeId to);

  const Fabric& fabric_;
  const Routes& routes_;
  std::optional<ShortestPaths> paths_;
  ByPort<double> appeal_;  // a way is taken in proportion to the product of its links'
  ByNode<Switch> switches_;
  std::vector<NodeId> explored_;  // each after all that it leads to
  std::vector<Use> uses_;
};

}  // namespace ibshare::lab
