#pragma once

#include "control/contention.hpp"

// What each lane of a contended link carries, and is due.
namespace ibshare::control {

// Fractions of the link.
struct LaneTraffic {
  double measured = 0;
  double granted = 0;
  double needed = 0;      // for the guarantees in it to be met, as it now divides
  bool held = false;      // this link is the bottleneck of one of its flows
  bool guessed = false;   // and what that flow sends here is a guess, or changes too fast to tell
  bool throttled = true;  // and each of those can be given a ceiling

  void operator+=(const LaneTraffic& more);
};

// By the lane of each tenant's own SL. Past its leaf, a job that was left on SL 0 is in lane 0 instead: it
// has deserted its lane, and without CC's logs or per-SL counters only its rate shows that.
struct LinkTraffic {
  std::vector<LaneTraffic> sure;
  std::vector<LaneTraffic> unsure;

  [[nodiscard]] std::vector<LaneTraffic> by_lane(std::bitset<sl_count> deserted) const;
  // Corrects the last guess by what the lanes got under that table.
  [[nodiscard]] std::bitset<sl_count> find_deserted(const VlArbTable& table,
                                                    std::bitset<sl_count> guess) const;
};

LinkTraffic traffic_on(const Deployment& model, const Contention& contention, std::size_t root);

// Weights lend what a lane leaves, so a tenant is weighed by its share here unless it is sure to want less.
// Where its routes are a guess, or this link offers it little more, so is which full link holds it back.
bool may_be_held(const Contention& contention, Contention::User user, std::size_t root);

}  // namespace ibshare::control
