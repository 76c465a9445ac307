#pragma once

#include "control/contention.hpp"
#include "control/sightings.hpp"

namespace ibshare::control {

// The ports that must be read every period: roots, links about to become roots, and every port of the tenants
// that are on a root or hold a guarantee there, since any of them may start or stop.
WatchList choose_watch_list(const Model& model, const Readings& readings, const Sightings& sightings,
                            const Contention& contention, std::span<const PortId> suspects);

}  // namespace ibshare::control
