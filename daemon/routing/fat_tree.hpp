#pragma once

#include "base/result.hpp"
#include "fabric/topology.hpp"

namespace ibshare::routing {

// 648 hosts are {2, 36}, 3,456 are {3, 24}, 11,664 are {3, 36}, and 48,000 are {3, 128, 3, 48000}.
struct FatTreeShape {
  int levels = 2;    // 2 or 3
  int radix = 36;    // ports a switch
  double taper = 1;  // a leaf's host ports for each of its uplinks; the levels above never block
  int hosts = 0;     // 0 for as many as fit. Fewer need fewer top switches, joined by parallel cables.
  LinkType link{4, Speed::edr};
};

// Hosts come first and are described as "node001 mlx5_0", padded to the width of the last; switches are
// "leaf001", "spine001" and "core001". Every port has a LID. Fails for a shape that cannot be cabled or
// addressed.
Result<Fabric> fat_tree(const FatTreeShape& shape);

}  // namespace ibshare::routing
