#pragma once

#include <array>
#include <span>
#include <vector>

#include "fabric/shortest_paths.hpp"
#include "fabric/subnet.hpp"

namespace ibshare::plan {

// A port's guarantee is a "hose": it holds towards any other members, in any proportions. So a link must
// reserve it for as many ports as can send across at once, the fewer of its senders and receivers.
//
// A link that routes between the members of one tenant cross, or between them and the ports that it serves.
struct HoseLink {
  PortId port{};
  std::uint16_t senders = 0;    // members with a route across it
  std::uint16_t receivers = 0;  // members that such routes lead to
  bool transit = false;         // one of them comes from another switch
  bool from_served = false;     // one of them starts at a served port
};

// Follows the routes between all members of a tenant. Routes to one LID that meet stay together, so it moves
// sets of destinations from switch to switch, and finds the links without reading a table entry twice.
class HoseCounter {
 public:
  // All must outlive it. With `paths`, routes are those of the tables and every shortest one.
  HoseCounter(const Fabric& fabric, const Routes& routes, const ShortestPaths* paths = nullptr);

  // In no order. Counting senders takes a pass for each leaf, so without `with_senders` they are 0.
  // Served ports count as members, but have no routes to each other.
  std::vector<HoseLink> count(std::span<const PortId> members, bool with_senders,
                              std::span<const PortId> served = {});

 private:
  using Set = std::uint64_t;  // of one batch's destinations
  static constexpr std::size_t batch_size = 64;
  static constexpr std::uint32_t none = 0xffffffff;

  // Up to 64 members. With an LMC, each further LID makes another layer.
  struct Layer {
    std::array<Lid, batch_size> lids{};
    Set present = 0;
    std::vector<std::pair<NodeId, Set>> by_leaf;
  };
  using Batch = std::vector<Layer>;

  struct Switch {
    std::span<const std::uint8_t> table;
    std::uint32_t port0 = 0;
    std::uint8_t port_count = 0;
    NodeId node{};
    Set arriving = 0;  // from another switch
    Set seen = 0;
    Set waiting = 0;  // seen, and not yet passed on
  };
  struct Exit {
    std::uint32_t leads_to = none;  // among the switches; `none` without a link
    std::uint32_t from = 0;
    std::uint32_t found = none;  // among the links found so far
    Set crossing = 0;
  };

  [[nodiscard]] std::vector<Batch> batches_of(std::span<const PortId> members) const;
  // Adds the ports of `crossed_` to the links, with the receivers that they lead to.
  void tally(std::vector<HoseLink>& links);
  HoseLink& link_at(PortId port, std::vector<HoseLink>& links);
  // Adds to `crossed_` the ports on the way from these switches, and to each one's set whom it leads to.
  void flood(std::span<const std::uint32_t> sources, const Batch& batch);
  void reach(std::uint32_t index, Set destinations);
  void leave_by(PortId port, Set destinations);
  void pass_on(Switch& from, const Layer& layer);

  const Fabric& fabric_;
  const ShortestPaths* paths_;
  std::vector<Switch> switches_;  // the first stands for every end node, and has seen everything
  ByPort<Exit> exits_;
  std::vector<std::uint32_t> queue_;
  std::vector<PortId> crossed_;
  std::array<Set, 256> by_number_{};  // all empty between calls of pass_on()
};

}  // namespace ibshare::plan
