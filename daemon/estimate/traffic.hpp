#pragma once

#include "estimate/sightings.hpp"
#include "plan/deployment.hpp"

namespace ibshare::estimate {

// Works out who sends how much to whom, and so across which links. Counters give each host's totals; the
// destinations come from the logs, else from a receiver of the same rate, else from the tenant's receivers in
// proportion to what they receive. Sorted by Flow::key().
std::vector<Flow> estimate_flows(const Deployment& model, const Readings& readings,
                                 const Sightings& sightings);

// For the same subnet under another policy, without tracing a route. A flow whose tenant has left its port
// goes to the port's new one, as the next estimate would have it.
void carry_flows(const Renumbering& ids, std::vector<Flow>& flows);

}  // namespace ibshare::estimate
