#pragma once

#include "insight/trees.hpp"
#include "insight/view.hpp"

namespace ibshare::insight {

// Gives the page the shapes of the fabric by tier, and their legend. The `marked` roots get their
// numbers, from 1. Without a report, links show how much is promised on them, and hosts their tenant.
void draw_fabric(const Status& status, std::span<const Tree> marked, View& view);

}  // namespace ibshare::insight
