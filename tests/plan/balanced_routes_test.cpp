#include <gtest/gtest.h>

#include <algorithm>

#include "fabric/routes.hpp"
#include "routing/fat_tree.hpp"

namespace ibshare::plan {
namespace {

TEST(BalancedRoutes, NoTrunkOfAFullThreeLevelTreeCarriesMoreThanAHostLink) {
  const Fabric fabric = routing::fat_tree({.levels = 3, .radix = 6}).value();
  const Routes routes = balanced_shortest_paths(fabric);
  const std::vector<PortId> hosts = fabric.host_ports();
  ByPort<std::size_t> pairs(fabric.ports().size());
  for (const PortId from : hosts) {
    for (const PortId to : hosts) {
      if (from == to) continue;
      for (const PortId port : trace(fabric, routes, from, fabric[to].lid)) ++pairs[port];
    }
  }
  EXPECT_EQ(std::ranges::max(pairs), hosts.size() - 1);
}

}  // namespace
}  // namespace ibshare::plan
