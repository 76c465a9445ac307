#pragma once

#include "lab/runner/scenario.hpp"

namespace ibshare::testing {

struct Collectives {
  lab::Scenario scenario;
  std::vector<std::string> traits;  // its pattern, SLs, routing and levels
};

// Three or more tenants, scattered over a tapered tree and busy throughout. The first has a guarantee. Twelve
// seeds in a row cover every pattern with and without own SLs and adaptive routing.
Collectives random_collectives(int lanes, bool cc, int most_tenants, std::uint64_t seed);

}  // namespace ibshare::testing
