#pragma once

#include "lab/runner/scenario.hpp"

namespace ibshare::testing {

struct Collectives {
  lab::Scenario scenario;
  std::vector<std::string> traits;  // its pattern, SLs, routing and levels
};

// What a survey holds fixed.
struct CollectivesKind {
  int lanes = 0;  // 0 draws the lanes, CC, limiters and per-input maps, and a second guarantee
  bool cc = false;
  bool limiters = false;
  int least_tenants = 3;
  int most_tenants = 8;
  bool gpu_cloud = false;  // only rings and all-to-all, on SL 0 under adaptive routing
  bool mixed = false;      // the first tenant sends on its own SL, and the others on SL 0
};

// Tenants that are scattered over a tapered tree and busy throughout. The first has a guarantee. Twelve seeds
// in a row cover every pattern with and without own SLs and adaptive routing.
Collectives random_collectives(CollectivesKind kind, std::uint64_t seed);

}  // namespace ibshare::testing
