#pragma once

#include "apply/state.hpp"
#include "fabric/subnet.hpp"
#include "mad/engine.hpp"

namespace ibshare::runner {

// Adds the kinds of port that `known` lacks. A subnet manager gives all ports of a kind the same tables, so
// one stands for the rest: its original if any has one, and else what it holds now.
void learn_site_tables(mad::Engine& engine, const Fabric& fabric, const Survey& survey,
                       const apply::Originals& originals, SiteTables& known);

}  // namespace ibshare::runner
