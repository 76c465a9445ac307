#pragma once

#include <span>

#include "estimate/sightings.hpp"

namespace ibshare::estimate {

// A first guess at each flow's destinations, whose rates are only relative. Where a tenant's senders have one
// partner each, it is the receiver whose rate follows the sender's, or the one that the logs name. Otherwise
// the flow is `guessed`, and they are all the tenant's receivers, in proportion to what they receive.
void guess_destinations(const Deployment& model, const Readings& readings, const Sightings& sightings,
                        std::span<Flow> flows);

}  // namespace ibshare::estimate
