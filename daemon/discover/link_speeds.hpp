#pragma once

#include <optional>

#include "fabric/topology.hpp"
#include "mad/engine.hpp"

namespace ibshare::discover {

// Some switches show a speed past QDR only to those who say that they know of such, which libibnetdisc and
// OpenSM up to 3.3.24 do not. Asks again about each slower link, and returns the fabric if any was faster.
std::optional<Fabric> with_true_speeds(mad::Engine& engine, const Fabric& fabric);

}  // namespace ibshare::discover
