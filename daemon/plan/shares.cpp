#include "plan/shares.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory_resource>
#include <utility>

namespace ibshare::plan {
namespace {

// A part that wakes up shrinks the others, who were given what it left. To end at its guarantee it must be
// offered more than that beside their present shares.
Gbps waking_guarantee(Gbps guarantee, Gbps share, Gbps capacity) {
  constexpr double most = 4;
  if (share >= guarantee) return guarantee;
  return guarantee * (capacity - share) / std::max(capacity - guarantee, (capacity - share) / most);
}

}  // namespace

double fill_level(std::span<const Stake> stakes, Gbps capacity) {
  // The total is piecewise linear in the level: a stake rises from its guarantee and stops at its demand.
  std::array<std::byte, 1024> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<std::pair<double, double>> bends(&memory);  // level, change of slope
  bends.reserve(2 * stakes.size());
  Gbps total = 0;
  Gbps wanted = 0;
  for (const Stake& stake : stakes) {
    total += std::min(stake.guarantee, stake.demand);
    wanted += stake.demand;
    if (stake.demand <= stake.guarantee) continue;
    bends.emplace_back(stake.guarantee / stake.weight, stake.weight);
    if (stake.demand != unlimited) bends.emplace_back(stake.demand / stake.weight, -stake.weight);
  }
  if (wanted <= capacity) return unlimited;
  if (total >= capacity) return 0;
  std::ranges::sort(bends);
  double level = 0;
  double slope = 0;
  for (const auto& [at, change] : bends) {
    const Gbps there = total + slope * (at - level);
    if (there >= capacity) break;
    total = there;
    level = at;
    slope += change;
  }
  // Rounding can leave the total a hair short after the last stake has stopped.
  return wanted != unlimited && level >= bends.back().first ? level : level + (capacity - total) / slope;
}

ShareTree::Index ShareTree::add(Index parent, Stake stake) {
  const Index index = parts_.size();
  const Index sibling = std::exchange(parts_[parent].last_child, index);
  (sibling == root ? parts_[parent].first_child : parts_[sibling].next_sibling) = index;
  parts_.push_back({.stake = stake, .parent = parent});
  return index;
}

void ShareTree::divide(Gbps capacity) {
  for (Index index = parts_.size(); index-- > 0;) {
    Part& part = parts_[index];
    if (part.first_child == root) continue;
    part.stake.demand = 0;
    for (Index child = part.first_child; child != root; child = parts_[child].next_sibling) {
      part.stake.demand += parts_[child].stake.demand;
    }
  }
  parts_[root].offer = capacity;
  parts_[root].share = std::min(capacity, parts_[root].stake.demand);
  for (const Part& part : parts_) {
    if (part.first_child != root) divide_among_children(part);
  }
}

void ShareTree::divide_among_children(const Part& parent) {
  const Gbps capacity = parent.offer;
  scratch_.clear();
  Gbps promised = 0;
  double weights = 0;
  for (Index child = parent.first_child; child != root; child = parts_[child].next_sibling) {
    const Stake& stake = scratch_.emplace_back(parts_[child].stake);
    promised += std::min(stake.guarantee, stake.demand);
    weights += stake.weight;
  }
  if (promised > capacity) {
    for (Stake& stake : scratch_)
      stake.guarantee = std::min(stake.guarantee, stake.demand) * capacity / promised;
  }
  const double level = fill_level(scratch_, capacity);
  Index next = parent.first_child;
  for (const Stake& stake : scratch_) {
    Part& child = parts_[next];
    next = child.next_sibling;
    if (std::isinf(level)) {
      // Sharing out the spare capacity keeps the offers' sum at the parent's, so nobody winds up.
      child.share = stake.demand;
      child.offer = stake.demand + (capacity - parent.stake.demand) * stake.weight / weights;
      continue;
    }
    child.offer = std::max(stake.guarantee, level * stake.weight);
    child.share = std::min(stake.demand, child.offer);
    child.offer = std::max(child.offer, waking_guarantee(stake.guarantee, child.share, capacity));
  }
}

}  // namespace ibshare::plan
