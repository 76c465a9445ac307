#include <gtest/gtest.h>

#include <algorithm>

#include "fabric/balanced_routes.hpp"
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

TEST(BalancedRoutes, BetweenHostsAreThoseOfTheWholeTablesAndNoOthers) {
  Fabric fabric = routing::fat_tree({.levels = 3, .radix = 6, .hosts = 40}).value();
  const std::vector<PortId> hosts = fabric.host_ports();
  fabric.disconnect(fabric.port(fabric[fabric[hosts[0]].peer].node, 6));
  fabric.set_address(hosts[7], fabric[hosts[7]].guid, Lid{200}, 1);
  const Routes whole = balanced_shortest_paths(fabric);
  Routes used = whole;
  for (auto& table : used.tables) std::ranges::fill(table, no_route);
  for (const PortId from : hosts) {
    for (const PortId to : hosts) {
      for (unsigned lid = raw(fabric[to].lid); fabric.find_port(static_cast<Lid>(lid)) == to; ++lid) {
        for (const PortId port : trace(fabric, whole, from, static_cast<Lid>(lid))) {
          if (port != from) used.tables[fabric[port].node][lid] = fabric[port].number;
        }
      }
    }
  }
  EXPECT_TRUE(balanced_paths_between_hosts(fabric) == used);
}

}  // namespace
}  // namespace ibshare::plan
