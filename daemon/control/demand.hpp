#pragma once

#include "control/contention.hpp"

namespace ibshare::control {

// Decides which senders want more. `memories` runs parallel to the flows.
//
// No counter shows a sender held by CC. But throttled senders on one link all get the same fraction of the
// rates that their timers were chosen for, so one that falls well short of that fraction wants no more.
void judge_demand(const Deployment& model, const Readings& readings, const Contention& contention,
                  std::span<SenderMemory* const> memories);

// Moves the gain of each throttled sender whose rate has strayed from its neighbours' by more than chance.
void adjust_gains(const Deployment& model, const Readings& readings, const Contention& contention,
                  std::span<SenderMemory* const> memories);

}  // namespace ibshare::control
