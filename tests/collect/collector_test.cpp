#include "collect/collector.hpp"

#include <gmock/gmock.h>

#include "routing/fat_tree.hpp"
#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::collect {
namespace {

using namespace std::chrono_literals;
using mad::Attribute;
using testing::Offer;

constexpr std::uint64_t busy_words = 1'000'000'000;

struct Rig {
  explicit Rig(Fabric layout = testing::dumbbell(4).fabric) : devices(std::move(layout)) {
    collector.set_fabric(fabric);
  }

  const Sweep& sweep(const WatchList& watch = {}) {
    devices.time += 500ms;
    devices.seen.clear();
    return last = collector.sweep(watch);
  }
  [[nodiscard]] const PortSample* sample(PortId port) const {
    const auto found = std::ranges::find(last.ports, port, &PortSample::port);
    return found == last.ports.end() ? nullptr : &*found;
  }
  [[nodiscard]] Increment wait(PortId port) const {
    return sample(port) ? sample(port)->xmit_wait : std::nullopt;
  }

  testing::FakeDevices devices;
  const Fabric& fabric = devices.fabric;
  mad::Engine engine{devices, {.max_rate = 0}};
  Collector collector{engine};
  Sweep last;
};

struct CollectorTest : ::testing::Test, Rig {
  PortId trunk = testing::port_of(fabric, "sw-l");
  PortId host = testing::port_of(fabric, "l01");
  PortId far_host = testing::port_of(fabric, "r01");
};

TEST_F(CollectorTest, TheFirstSweepTakesBaselinesAndTheSecondGivesIncrements) {
  devices.ports[host].xmit_words = 5000;
  EXPECT_TRUE(sweep().ports.empty());
  devices.ports[host].xmit_words += 100;
  devices.ports[host].rcv_words += 7;
  devices.ports[host].xmit_packets += 3;
  EXPECT_EQ(sweep().ports.size(), 8);
  EXPECT_EQ(sample(host)->xmit_bytes, 400);
  EXPECT_EQ(sample(host)->rcv_bytes, 28);
  EXPECT_EQ(sample(host)->xmit_packets, 3);
  EXPECT_EQ(sample(host)->xmit_wait, std::nullopt);
}

TEST_F(CollectorTest, AnIntervalRunsFromReplyToReply) {
  sweep();
  devices.node_of(host).latency = 50ms;
  sweep();
  EXPECT_NEAR(seconds(sample(host)->interval), 0.55, 0.001);
  EXPECT_NEAR(seconds(sample(far_host)->interval), 0.5, 0.001);
}

TEST_F(CollectorTest, ClearedAndStuckCountersAreUnknown) {
  devices.node_of(far_host).extended = false;
  devices.ports[host].xmit_words = 5000;
  sweep();
  devices.ports[host].xmit_words = 10;
  devices.ports[far_host].xmit_words = 1ULL << 33;
  sweep();
  EXPECT_EQ(sample(host)->xmit_bytes, std::nullopt);
  EXPECT_EQ(sample(far_host)->xmit_bytes, std::nullopt);
  EXPECT_TRUE(sample(far_host)->stuck);
  sweep();
  EXPECT_EQ(sample(host)->xmit_bytes, 0);
  EXPECT_EQ(sample(far_host)->xmit_bytes, std::nullopt);
}

TEST_F(CollectorTest, ReadsASwitchsPortsWhileItsWaitMovesAndOnceMore) {
  sweep();
  for (int i = 0; i < 2; ++i) {
    devices.ports[trunk].xmit_wait += 900;
    devices.ports[host].xmit_wait += 40;
    sweep();
  }
  EXPECT_EQ(wait(trunk), 900);
  EXPECT_EQ(wait(host), 40);
  EXPECT_EQ(sample(fabric[trunk].peer), nullptr);
  sweep();
  EXPECT_EQ(wait(trunk), 0);
  sweep();
  EXPECT_EQ(sample(trunk), nullptr);
}

TEST_F(CollectorTest, FindsARootWithoutAnyWaitInTheLogAndReportsEachEventOnce) {
  const CongestionEvent event{fabric[host].lid, fabric[far_host].lid, Sl{3}};
  sweep();
  for (unsigned stamp = 1; stamp <= 2; ++stamp) {
    devices.ports[trunk].xmit_words += busy_words;
    devices.node_of(trunk).marking.set(1);
    devices.node_of(trunk).log.emplace_back(event, stamp);
    devices.node_of(trunk).log.emplace_back(CongestionEvent{Lid{0x7777}, event.destination}, stamp);
    ASSERT_EQ(sweep().logs.size(), 1);
    EXPECT_EQ(last.logs[0].marking_ports, std::vector{trunk});
    ASSERT_EQ(last.logs[0].events.size(), 1);
    EXPECT_EQ(last.logs[0].events[0].source, event.source);
    EXPECT_EQ(last.logs[0].events[0].sl, Sl{3});
    EXPECT_EQ(devices.count(Attribute::congestion_log), 1);
  }
  EXPECT_EQ(sample(trunk)->xmit_bytes, 4 * busy_words);
  EXPECT_TRUE(sweep().logs.empty());
}

TEST_F(CollectorTest, SendsNoOtherCongestionMadWhereClassPortInfoFails) {
  for (testing::FakeNode& node : devices.nodes) node.cc = Offer::refuses;
  collector.set_fabric(fabric, {fabric.lid_of(trunk)});
  sweep();
  EXPECT_EQ(devices.count(Attribute::cc_class_info), 1) << "the manager's switch must not be asked";
  devices.ports[fabric[trunk].peer].xmit_words += busy_words;
  sweep();
  EXPECT_EQ(devices.count(Attribute::cc_class_info) + devices.count(Attribute::congestion_log), 0);
}

TEST_F(CollectorTest, CanDoWithoutCongestionMads) {
  collector.set_options({.cc = false});
  sweep();
  for (const testing::SeenMad& mad : devices.seen)
    EXPECT_EQ(class_of(mad.attribute), mad::Class::performance);
}

TEST_F(CollectorTest, ClearsOnlyTheWaitCounterAtHalfItsRangeAndLosesNoSample) {
  devices.ports[trunk].xmit_words = 77;
  sweep();
  for (int i = 0; i < 12; ++i) {
    devices.ports[trunk].xmit_wait += 1'000'000'000;
    sweep();
    EXPECT_EQ(wait(trunk), i == 0 ? std::nullopt : Increment(1'000'000'000)) << i;
  }
  EXPECT_EQ(engine.counts().sets, 4);
  EXPECT_EQ(devices.ports[trunk].xmit_words, 77);
}

TEST_F(CollectorTest, AClearWhoseReplyIsLostLeavesTheNextWaitUnknown) {
  sweep();
  bool lost = false;
  devices.on_reply = [&](mad::Packet&) {
    return devices.ports[trunk].xmit_wait > 0 || std::exchange(lost, true);
  };
  devices.ports[trunk].xmit_wait += 2'200'000'000;
  sweep();
  ASSERT_EQ(devices.ports[trunk].xmit_wait, 0);
  devices.ports[trunk].xmit_wait += 2'300'000'000;
  sweep();
  EXPECT_EQ(wait(trunk), std::nullopt);
}

TEST_F(CollectorTest, FreesASumThatManyPortsOrAnUnlinkedOneHaveFilled) {
  for (unsigned number : {1, 2, 3, 4, 5})
    devices.ports[fabric.port(fabric[trunk].node, number)].xmit_wait = 1U << 30;
  devices.ports[fabric.port(fabric[trunk].node, 30)].xmit_wait = 0xffffffff;
  for (int i = 0; i < 8; ++i) sweep();
  EXPECT_EQ(engine.counts().sets, 6);
  EXPECT_EQ(sample(trunk), nullptr);
}

TEST_F(CollectorTest, PollsThePortsBehindAStuckSumThatItMayNotClear) {
  collector.set_options({.clear_wait_counters = false});
  const PortId other = fabric[host].peer;
  devices.ports[other].xmit_wait = 0xffffffff;
  sweep();
  devices.ports[trunk].xmit_wait += 5;
  sweep();
  EXPECT_EQ(wait(trunk), 5);
  EXPECT_EQ(wait(other), std::nullopt);
  EXPECT_TRUE(sample(other)->stuck);
  EXPECT_EQ(engine.counts().sets, 0);
}

TEST_F(CollectorTest, PrefersTheExtendedWaitCounter) {
  for (testing::FakeNode& node : devices.nodes) node.extended_wait = true;
  for (int i = 0; i < 3; ++i) {
    devices.ports[trunk].xmit_wait += 1ULL << 33;
    sweep();
  }
  EXPECT_EQ(wait(trunk), 1ULL << 33);
  EXPECT_EQ(devices.count(Attribute::port_counters), 0);
}

TEST_F(CollectorTest, ReadsPerSlDataWhereAskedAndOffered) {
  const PortId mute = testing::port_of(fabric, "l02");
  devices.node_of(far_host).by_sl = Offer::refuses;
  devices.node_of(mute).by_sl = Offer::ignores;
  const WatchList watch{{trunk, PortId{99999}}, {host, far_host, mute}};
  sweep(watch);
  devices.ports[host].words_by_sl[15] += 10;
  sweep(watch);
  EXPECT_EQ(sample(host)->xmit_bytes_by_sl.at(15), 40);
  EXPECT_TRUE(sample(far_host)->xmit_bytes_by_sl.empty());
  EXPECT_EQ(sample(mute)->xmit_bytes, 0);
  EXPECT_EQ(wait(trunk), 0);
  EXPECT_EQ(devices.count(Attribute::port_xmit_data_sl), 1);
}

TEST_F(CollectorTest, PerSlDataOutlastsItsThirtyTwoBits) {
  const auto send = [&](std::uint64_t first, std::uint64_t second) {
    testing::FakePort& port = devices.ports[host];
    port.words_by_sl[1] += first;
    port.words_by_sl[9] += second;
    port.xmit_words += first + second;
    sweep({.by_sl = {host}});
    const std::vector<std::uint64_t>& bytes = sample(host)->xmit_bytes_by_sl;
    return !bytes.empty() && bytes[1] == 4 * first && bytes[9] == 4 * second;
  };
  devices.ports[host].words_by_sl[1] = devices.ports[host].words_by_sl[9] = 0xffffffff;
  sweep({.by_sl = {host}});
  for (int i = 0; i < 6; ++i) EXPECT_TRUE(send(busy_words, busy_words / 4));
  EXPECT_TRUE(send(5 * busy_words, busy_words)) << "400 Gb/s fill one counter within a period";
  collector.set_options({.clear_wait_counters = false});
  const auto sets = engine.counts().sets;
  EXPECT_TRUE(send(5 * busy_words, 3 * busy_words));
  EXPECT_FALSE(send(busy_words, 3 * busy_words));
  EXPECT_EQ(engine.counts().sets, sets);
}

TEST_F(CollectorTest, ADeadSwitchDelaysOneSweepOnly) {
  sweep();
  devices.node_of(trunk).dead = true;
  const auto sweep_time = [&] {
    const TimePoint start = devices.time + 500ms;
    return sweep().at - start;
  };
  EXPECT_LT(sweep_time(), mad::Pace().timeout + 1ms);
  for (int retry = 0; retry < mad::Pace().retries; ++retry) {
    EXPECT_EQ(sample(fabric.node_of(trunk).port0), nullptr) << "it may have been one lost MAD";
    EXPECT_LT(sweep_time(), 1ms);
  }
  EXPECT_TRUE(sample(fabric.node_of(trunk).port0)->unanswered);
  EXPECT_EQ(sample(host)->xmit_bytes, 0);
  devices.node_of(trunk).dead = false;
  sweep();
  sweep();
  EXPECT_EQ(sample(fabric.node_of(trunk).port0), nullptr);
}

TEST_F(CollectorTest, KeepsBaselinesWhenPortsAreRenumbered) {
  sweep();
  Fabric smaller;
  const NodeId node = smaller.add_node(fabric.node_of(host).guid, NodeType::adapter, 1, "l01");
  const NodeId leaf = smaller.add_node(fabric.node_of(trunk).guid, NodeType::switch_node, 40, "sw-l");
  smaller.set_address(smaller.port(node, 1), fabric[host].guid, fabric[host].lid);
  smaller.set_address(smaller.port(leaf, 0), fabric.node_of(trunk).guid, fabric.lid_of(trunk));
  smaller.connect(smaller.port(node, 1), smaller.port(leaf, 2), testing::edr);
  collector.set_fabric(smaller);
  devices.ports[host].xmit_words += 1;
  sweep();
  EXPECT_EQ(sample(smaller.port(node, 1))->xmit_bytes, 4);
}

TEST(CollectorLog, ReadsALoneSwitchThatRunsTheManager) {
  testing::FabricBuilder builder;
  const PortId host = builder.add_host("h", builder.add_switch("sw"));
  Rig rig(builder.fabric);
  const PortId egress = rig.fabric[host].peer;
  rig.collector.set_fabric(rig.fabric, {rig.fabric.lid_of(egress)});
  for (int i = 0; i < 3; ++i) {
    rig.devices.ports[egress].xmit_words += busy_words;
    rig.devices.node_of(egress).marking.set(1);
    rig.sweep();
  }
  EXPECT_EQ(rig.last.logs.size(), 1);
}

// perfmgr sends two MADs for each of these 2,592 linked ports in a sweep.
TEST(CollectorCost, AQuietFabricCostsUnderATenthOfPerfmgr) {
  Rig rig(*routing::fat_tree({2, 36}));
  rig.sweep();
  std::size_t mads = 0;
  std::size_t samples = 0;
  for (int i = 0; i < 4; ++i) {
    samples += rig.sweep().ports.size();
    mads += rig.devices.seen.size();
  }
  EXPECT_EQ(samples, 648);
  EXPECT_EQ(mads, 4 * 54 + 54 + 648);
  EXPECT_LE(mads / 4, 5184 / 10);
}

TEST(CollectorCost, SoDoesABusyOneWithoutCongestion) {
  Rig rig(*routing::fat_tree({2, 36}));
  rig.sweep();
  for (testing::FakePort& port : rig.devices.ports) port.xmit_words += busy_words;
  rig.sweep();
  EXPECT_EQ(rig.devices.seen.size(), 3 * 54 + 648 / 4);
}

TEST_F(CollectorTest, NothingIsGivenUpBecauseAnAgentWasBusy) {
  const auto asked_in_the_end = [&](std::optional<Attribute> busy) {
    Rig rig;
    for (int sweep = 0; sweep < 6; ++sweep) {
      rig.devices.on_reply = [&](mad::Packet& reply) {
        if (sweep < 3 && rig.devices.seen.back().attribute == busy) reply.bytes[5] = 1;
        return true;
      };
      rig.devices.ports[trunk].xmit_words += busy_words;
      rig.sweep({.by_sl = {host}});
    }
    std::map<Attribute, int> asked;
    for (const testing::SeenMad& mad : rig.devices.seen) ++asked[mad.attribute];
    return asked;
  };
  for (const Attribute busy :
       {Attribute::performance_class_info, Attribute::port_counters_extended, Attribute::port_xmit_data_sl,
        Attribute::cc_class_info, Attribute::congestion_log}) {
    EXPECT_EQ(asked_in_the_end(busy), asked_in_the_end({})) << raw(busy);
  }
}

}  // namespace
}  // namespace ibshare::collect
