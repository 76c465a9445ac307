#pragma once

#include <string>

#include "insight/trees.hpp"

namespace ibshare::insight {

// The fabric by tier, as SVG with its legend, for the page's style sheet. The `marked` roots get their
// numbers, from 1. Without a report, links show how much is promised on them, and hosts their tenant.
std::string draw_fabric(const Status& status, std::span<const Tree> marked);

}  // namespace ibshare::insight
