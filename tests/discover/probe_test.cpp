#include "discover/probe.hpp"

#include "discover/inventory.hpp"

#include <gtest/gtest.h>

#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::discover {
namespace {

struct ProbeTest : ::testing::Test {
  testing::FakeDevices devices{testing::dumbbell(2).fabric};
  const Fabric& fabric = devices.fabric;
  mad::Engine engine{devices};
  Prober prober{engine};
  PortId trunk = testing::port_of(fabric, "sw-l");
  PortId host = testing::port_of(fabric, "l01");
  PortId other = testing::port_of(fabric, "r01");
};

TEST_F(ProbeTest, AssumesNothingAboutAPort) {
  devices.ports[trunk] = {.operational_vls = 2, .entries = 2};
  devices.ports[other].operational_vls = 1;
  devices.node_of(other).cc = testing::Offer::refuses;
  devices.node_of(trunk).optimised_sl2vl = true;
  const Survey survey = prober.probe(fabric);
  EXPECT_EQ(survey.capabilities[host], (PortCapabilities{4, 8, 8, true, true, 128}));
  EXPECT_EQ(survey.capabilities[trunk], (PortCapabilities{2, 2, 2, true, true, 0, true}));
  EXPECT_EQ(survey.capabilities[other], PortCapabilities{});
  EXPECT_EQ(survey.optimised_sl2vl, (ByNode<bool>{true, false, false, false, false, false}));
  EXPECT_TRUE(survey.unanswered.empty());
  EXPECT_EQ(devices.count(mad::Attribute::congestion_info), 5);
  EXPECT_EQ(devices.count_sets(), 0);
}

TEST_F(ProbeTest, AsksAgainOnlyWhereItHadNoAnswer) {
  devices.node_of(host).dead = true;
  EXPECT_EQ(prober.probe(fabric).unanswered, std::vector{host});
  devices.node_of(host).dead = false;
  devices.time += std::chrono::seconds(1);
  devices.seen.clear();
  EXPECT_EQ(prober.probe(fabric).unanswered, std::vector{host}) << "a probe waits for no silent device";
  EXPECT_EQ(devices.seen.size(), 1);
  devices.time += std::chrono::seconds(1);
  devices.seen.clear();
  const Survey survey = prober.probe(fabric);
  EXPECT_TRUE(survey.capabilities[host].has_lanes() && survey.capabilities[host].cc);
  EXPECT_EQ(devices.seen.size(), 3);
}

TEST_F(ProbeTest, OnlyNvidiasSwitchesAreAskedAboutAdaptiveRouting) {
  devices.node_of(trunk).adaptive = true;
  EXPECT_FALSE(Prober(engine).probe(fabric).adaptive);
  EXPECT_TRUE(Prober(engine, {.adaptive = true}).probe(fabric).adaptive);
  devices.node_of(trunk).nvidia = true;
  EXPECT_FALSE(Prober(engine, {.adaptive = false}).probe(fabric).adaptive);
  EXPECT_EQ(devices.count(mad::Attribute::adaptive_routing_info), 0);
  EXPECT_TRUE(Prober(engine).probe(fabric).adaptive);
}

TEST_F(ProbeTest, ADeviceThatIgnoresCongestionMadsHasNone) {
  devices.node_of(host).cc = testing::Offer::ignores;
  prober.probe(fabric);
  const Survey survey = prober.probe(fabric);
  EXPECT_TRUE(survey.unanswered.empty());
  EXPECT_TRUE(survey.capabilities[host].has_lanes());
  EXPECT_FALSE(survey.capabilities[host].cc);
}

TEST_F(ProbeTest, AManagerIsAskedAboutCongestionOnlyIfAnotherDeviceHasIt) {
  devices.node_of(host).manager = true;
  EXPECT_TRUE(prober.probe(fabric).capabilities[host].cc);
  for (testing::FakeNode& node : devices.nodes) node.cc = testing::Offer::refuses;
  devices.seen.clear();
  const Survey survey = Prober(engine).probe(fabric);
  EXPECT_EQ(devices.count(mad::Attribute::cc_class_info), 5);
  EXPECT_EQ(survey.managers, std::vector{fabric[host].lid});
  EXPECT_TRUE(survey.unanswered.empty());
}

TEST_F(ProbeTest, AnInventoryGroupsPortsByModelAndFirmwareAndAsksOnlyWhatIsOffered) {
  devices.node_of(host).nvidia = devices.node_of(trunk).nvidia = true;
  devices.node_of(host).limiters = true;
  devices.node_of(host).firmware = {28, 39, 2};
  const Inventory inventory =
      take_inventory(engine, fabric, Prober(engine, {.rate_limiters = true}).probe(fabric));
  ASSERT_EQ(inventory.groups.size(), 4) << "adapters and switches, of two vendors each";
  for (const auto& [kind, ports] : inventory.groups) {
    const bool ours = ports == std::vector{inventory_key(fabric, host)};
    EXPECT_EQ(kind.firmware, ours ? "28.39.0002" : "");
    EXPECT_EQ(kind.rate_limiters, ours);
    EXPECT_TRUE(kind.cc && kind.counters && kind.lanes == 4);
  }
  EXPECT_EQ(devices.count(mad::Attribute::adaptive_routing_info), 0);
  EXPECT_EQ(devices.count(mad::Attribute::rate_limits), 1);
  for (const testing::SeenMad& mad : devices.seen) {
    EXPECT_FALSE(mad.set);
    if (mad.attribute != mad::Attribute::vendor_capabilities) continue;
    EXPECT_TRUE(mad.lid == fabric.lid_of(host) || mad.lid == fabric.lid_of(trunk));
  }
}

TEST_F(ProbeTest, CanDoWithoutCongestionMads) {
  EXPECT_FALSE(Prober(engine, {.cc = false}).probe(fabric).capabilities[host].cc);
  EXPECT_EQ(devices.count(mad::Attribute::cc_class_info), 0);
}

TEST_F(ProbeTest, AfterForgettingTheLastAnswerStandsUntilANewOneComes) {
  const Survey before = prober.probe(fabric);
  prober.forget();
  devices.node_of(host).dead = true;
  devices.ports[other].operational_vls = 4;
  const Survey after = prober.probe(fabric);
  EXPECT_EQ(after.capabilities[host], before.capabilities[host]);
  EXPECT_EQ(after.capabilities[other].lanes, 8);
}

TEST_F(ProbeTest, ABusyAgentIsAskedAgainAndKeepsItsLastAnswer) {
  bool busy = true;
  devices.on_reply = [&](mad::Packet& reply) {
    if (busy && reply.bytes[1] == raw(mad::Class::congestion)) reply.bytes[5] = 1;
    return true;
  };
  EXPECT_TRUE(prober.probe(fabric).doubtful);
  busy = false;
  const Survey answered = prober.probe(fabric);
  EXPECT_TRUE(answered.capabilities[host].cc && !answered.doubtful);
  busy = true;
  prober.forget();
  EXPECT_EQ(prober.probe(fabric).capabilities, answered.capabilities);
}

}  // namespace
}  // namespace ibshare::discover
