#pragma once

#include "fabric/inventory.hpp"
#include "fabric/subnet.hpp"
#include "mad/engine.hpp"

namespace ibshare::discover {

// Adds to a survey what only people need: models, firmware, and what is offered but not in use. Gets only,
// of the subnet and performance classes. Ports that did not answer the survey are left out.
Inventory take_inventory(mad::Engine& engine, const Fabric& fabric, const Survey& survey);

}  // namespace ibshare::discover
