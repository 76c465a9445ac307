#pragma once

#include "control/prices.hpp"

namespace ibshare::control {

// Chooses CC timers so that the hardware's own equilibrium is the allocation. Sets each memory's offer and
// timer, and through the pricer the switches' marking rates.
//
// A sender's index is steady when its marks match its timer's ticks:
//     packets per second * timer * (sum of the marking probabilities on its path) = 1.
// So each binding root is given a price, the probability at which it should end up marking, and each timer
// follows from the sender's offer and the prices on its path.
void tune_timers(const Deployment& model, const Readings& readings, const Contention& contention,
                 std::span<SenderMemory* const> memories, Pricer& pricer, Adjustments& out);

}  // namespace ibshare::control
