#pragma once

#include "control/model.hpp"
#include "control/sightings.hpp"

namespace ibshare::control {

// Works out who sends how much to whom, and so across which links. Counters give each host's totals; the
// destinations come from the logs, else from a receiver of the same rate, else from the tenant's receivers in
// proportion to what they receive. Sorted by Flow::key().
std::vector<Flow> estimate_flows(const Model& model, const Readings& readings, const Sightings& sightings);

}  // namespace ibshare::control
