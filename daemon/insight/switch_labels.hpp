#pragma once

#include <string>

#include "fabric/topology.hpp"

namespace ibshare::insight {

// For each switch a short name that no other has, and safe to print: its description without the vendor's
// wrapping, cut at the front if it is long, or else its GUID. Empty for other nodes.
ByNode<std::string> label_switches(const Fabric& fabric);

}  // namespace ibshare::insight
