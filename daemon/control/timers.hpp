#pragma once

#include "control/contention.hpp"
#include "control/sender_memory.hpp"

namespace ibshare::control {

// Chooses CC timers and marking rates so that the hardware's own equilibrium is the allocation.
//
// A sender's index is steady when its marks match its timer's ticks:
//     packets per second * timer * (sum of the marking probabilities on its path) = 1.
// So each binding root is given a price, the probability at which it should end up marking, and each timer
// follows from the sender's offer and the prices on its path.
class TimerTuner {
 public:
  // Sets each memory's offer and timer, and the switches' marking rates in `settings`.
  void tune(const Model& model, const Readings& readings, const Contention& contention,
            std::span<SenderMemory* const> memories, Settings& settings);

 private:
  std::map<PortId, double> prices_;
  std::map<NodeId, int> tuned_switches_;  // periods since each last had a binding root
};

// Periods without contention after which a sender or a switch goes back to the plan's settings.
inline constexpr int periods_until_rest = 10;

}  // namespace ibshare::control
