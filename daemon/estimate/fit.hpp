#pragma once

#include <span>

#include "estimate/flow.hpp"
#include "estimate/readings.hpp"

namespace ibshare::estimate {

// Moves each flow's rate among its guessed destinations, as little as it takes for every receiver and link
// to carry what its counter shows (iterative proportional fitting), and fills in the flow's hops.
void fit_to_counters(const Deployment& model, const Readings& readings, std::span<Flow> flows);

}  // namespace ibshare::estimate
