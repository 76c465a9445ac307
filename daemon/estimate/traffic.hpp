#pragma once

#include "estimate/attribution.hpp"
#include "plan/deployment.hpp"

namespace ibshare::estimate {

// Works out to whom the attributed `flows` go, and so across which links. The
// destinations are a guess that is fitted to the other counters. A restless sender that is between two bursts
// keeps its `earlier` flow, at no rate. Sorted by Flow::key().
std::vector<Flow> estimate_flows(const Deployment& model, const Readings& readings,
                                 const Sightings& sightings, std::vector<Flow> flows,
                                 std::vector<Flow> earlier = {});

// For the same subnet under another policy, without tracing a route. A flow whose tenant has left its port
// goes to the port's new one, as the next estimate would have it.
void carry_flows(const Renumbering& ids, std::vector<Flow>& flows);

}  // namespace ibshare::estimate
