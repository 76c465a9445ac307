#include <gtest/gtest.h>

#include <set>

#include "base/result.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::testing {
namespace {

TEST(Units, LinkRatesAreDataRates) {
  EXPECT_DOUBLE_EQ((LinkType{4, Speed::qdr}.gbps()), 32);
  EXPECT_NEAR((LinkType{4, Speed::fdr}.gbps()), 54.55, 0.005);
  EXPECT_DOUBLE_EQ((LinkType{2, Speed::hdr}.gbps()), 100);
  EXPECT_EQ(parse_speed("fdr10"), Speed::fdr10);
  EXPECT_EQ(parse_speed("FD"), std::nullopt);
}

TEST(Error, SaysWhereWhatAndWhatToDo) {
  EXPECT_EQ((Error{{"p.yaml", 3}, "bad", "fix it"}.text()), "p.yaml:3: bad; fix it");
  EXPECT_EQ((Error{{"p.yaml"}, "bad", ""}.text()), "p.yaml: bad");
  EXPECT_EQ((Error{{}, "bad", "fix it"}.text()), "bad; fix it");
}

TEST(Topology, UnsetAndRepeatedLidsAreReplaced) {
  Fabric fabric = dumbbell(2).fabric;
  const PortId unset = port_of(fabric, "l01");
  const PortId thief = port_of(fabric, "l02");
  fabric.set_address(unset, fabric[unset].guid, Lid{65535});
  fabric.set_address(thief, fabric[thief].guid, fabric[port_of(fabric, "r01")].lid);
  ASSERT_TRUE(fabric.assign_missing_lids());
  for (const PortId port : fabric.host_ports()) EXPECT_EQ(fabric.find_port(fabric[port].lid), port);
}

TEST(Topology, AggregationNodesAreNotHosts) {
  Fabric fabric = dumbbell(2).fabric;
  fabric.describe(fabric[port_of(fabric, "l01")].node, "Mellanox Technologies Aggregation Node");
  EXPECT_EQ(fabric.host_ports().size(), 3U);
}

TEST(Topology, EscapeCodesAreNotPrinted) { EXPECT_EQ(printable("a\x1b[2J\xc2\x9b-é"), "a?[2J?-é"); }

TEST(Routes, ParallelTrunksShareTheHosts) {
  FabricBuilder builder;
  const NodeId left = builder.add_switch("left");
  const NodeId right = builder.add_switch("right");
  builder.link(left, right);
  builder.link(left, right);
  const PortId source = builder.add_host("a", left);
  const std::vector<PortId> targets{builder.add_host("b", right), builder.add_host("c", right)};
  const Subnet subnet = builder.subnet();
  std::set<PortId> trunks;
  for (const PortId target : targets) {
    const auto path = trace(subnet.fabric, subnet.routes, source, subnet.fabric[target].lid);
    ASSERT_EQ(path.size(), 3U);
    trunks.insert(path[1]);
  }
  EXPECT_EQ(trunks.size(), 2U);
}

TEST(Routes, ALoopGivesNoPath) {
  Subnet subnet = dumbbell(1);
  const Fabric& fabric = subnet.fabric;
  const Lid target = fabric[port_of(fabric, "r01")].lid;
  subnet.routes.tables[fabric[port_of(fabric, "sw-r")].node][raw(target)] = 1;
  EXPECT_TRUE(trace(fabric, subnet.routes, port_of(fabric, "l01"), target).empty());
}

}  // namespace
}  // namespace ibshare::testing
