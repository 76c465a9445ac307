#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "fabric/units.hpp"

namespace ibshare::plan {

inline constexpr Gbps unlimited = std::numeric_limits<Gbps>::infinity();

// What one party brings to the division of a link.
struct Stake {
  double weight = 1;
  Gbps guarantee = 0;
  Gbps demand = unlimited;
};

// The level at which the stakes, each taking min(demand, max(guarantee, level * weight)), fill the capacity.
// Infinite if their demands do not fill it.
double fill_level(std::span<const Stake> stakes, Gbps capacity);

// Divides one link by that rule at every level of a tree: tenants, the tenants inside them, their senders.
class ShareTree {
 public:
  using Index = std::size_t;
  static constexpr Index root = 0;

  struct Part {
    Stake stake;  // divide() sets an inner part's demand to the sum of its children's
    Index parent = root;
    Gbps share = 0;
    // What it would get if it wanted more, while the others keep their shares. Equal to the share if it does.
    Gbps offer = 0;
    // Children are chained in the order added. The root is nobody's child, so it ends a chain.
    Index first_child = root;
    Index last_child = root;
    Index next_sibling = root;
  };

  // Saves growing, where the number of parts is known.
  void reserve(std::size_t parts) {
    parts_.reserve(parts + 1);
    scratch_.reserve(parts);
  }

  Index add(Index parent, Stake stake);
  void set_demand(Index leaf, Gbps demand) { parts_[leaf].stake.demand = demand; }
  // Guarantees that do not fit shrink in proportion.
  void divide(Gbps capacity);

  const Part& operator[](Index index) const { return parts_[index]; }

 private:
  void divide_among_children(const Part& parent);

  std::vector<Part> parts_{Part{}};
  std::vector<Stake> scratch_;
};

}  // namespace ibshare::plan
