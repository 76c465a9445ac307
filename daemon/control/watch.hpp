#pragma once

#include "control/contention.hpp"
#include "control/terms.hpp"

namespace ibshare::control {

// The ports to read every period: roots and their senders, capped and shared ports, links about to become
// roots, and the other ports of the tenants at a root, since any of them may start.
WatchList choose_watch_list(const Deployment& model, const Readings& readings, const Sightings& sightings,
                            const Contention& contention, std::span<SenderMemory* const> memories,
                            std::span<const PortId> suspects);

}  // namespace ibshare::control
