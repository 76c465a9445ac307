#include "apply/writer.hpp"
#include "discover/probe.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <ranges>

#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::apply {
namespace {

std::shared_ptr<const LaneTables> two_lanes(std::uint8_t weight) {
  return std::make_shared<LaneTables>(LaneTables{{{Vl{0}, 64}, {Vl{1}, weight}}, {}, {Vl{0}, Vl{1}}});
}

std::shared_ptr<const LaneTables> by_input() {
  LaneTables tables = *two_lanes(128);
  tables.by_input = {{2, Vl{1}}, {3, Vl{0}}};
  return std::make_shared<LaneTables>(tables);
}

// Two switches of 40 ports with 3 links each, and 4 hosts.
struct WriterTest : ::testing::Test {
  testing::FakeDevices devices{testing::dumbbell(2).fabric};
  const Fabric& fabric = devices.fabric;
  mad::Engine engine{devices};
  std::optional<Writer> writer;
  Settings settings;
  PortId trunk = testing::port_of(fabric, "sw-l");
  PortId host = testing::port_of(fabric, "l01");

  WriterTest() {
    AdapterCc adapter{.table = std::make_shared<CcTable>(128, CcTableEntry{1, 9})};
    adapter.by_sl.fill({20, 1, 0});
    settings.lanes.assign(fabric.ports().size(), two_lanes(128));
    settings.adapters.assign(fabric.ports().size(), std::make_shared<AdapterCc>(adapter));
    settings.switches.assign(fabric.nodes().size(), std::make_shared<SwitchCc>(SwitchCc{6, 15, 8, 10}));
  }

  void start(WriterOptions options = {}, Originals originals = {}) {
    writer.emplace(engine, std::move(options), std::move(originals));
    writer->set_fabric(fabric, discover::Prober(engine).probe(fabric));
  }
  SyncReport sync() {
    devices.time += std::chrono::milliseconds(500);
    devices.seen.clear();
    return writer->sync(settings);
  }
  [[nodiscard]] bool holds_settings(PortId port) const {
    const testing::FakePort& held = devices.ports[port];
    const LaneTables& wanted = *settings.lanes[port];
    return same_table(held.low, wanted.low) && same_table(held.high, wanted.high) &&
           std::ranges::all_of(std::views::iota(0UL, held.maps.size()),
                               [&](std::size_t input) { return held.maps[input] == wanted.map_from(input); });
  }
  [[nodiscard]] std::size_t map_sets() const {
    return std::ranges::count_if(devices.seen, [](const testing::SeenMad& seen) {
      return seen.set && seen.attribute == mad::Attribute::sl2vl;
    });
  }
  [[nodiscard]] bool all_hold_settings() const {
    return std::ranges::all_of(fabric.ports().ids(),
                               [&](PortId port) { return !fabric[port].linked() || holds_settings(port); });
  }
};

TEST_F(WriterTest, ProgramsEveryPortAndThenSendsNothing) {
  start();
  EXPECT_TRUE(sync().in_sync());
  EXPECT_TRUE(all_hold_settings());
  EXPECT_EQ(devices.node_of(host).cc_table[1][1], 127);
  EXPECT_EQ(devices.node_of(trunk).cc_setting[68], 0xf0);
  EXPECT_TRUE(sync().in_sync());
  EXPECT_EQ(devices.seen.size(), 0);
}

TEST_F(WriterTest, NewWeightsCostOneMadAPortAndEqualValuesNone) {
  start();
  sync();
  std::ranges::fill(settings.lanes, two_lanes(255));
  EXPECT_EQ(sync().ports_written, 10);
  EXPECT_EQ(devices.seen.size(), 10);
  std::ranges::fill(settings.lanes, two_lanes(255));
  sync();
  EXPECT_EQ(devices.seen.size(), 0);
}

TEST_F(WriterTest, RemappingOnePortTouchesNoOther) {
  start();
  sync();
  settings.lanes[trunk] = std::make_shared<LaneTables>(
      LaneTables{{{Vl{0}, 64}, {Vl{1}, 64}, {Vl{2}, 64}}, {}, {Vl{0}, Vl{1}, Vl{2}}});
  EXPECT_EQ(sync().ports_written, 1);
  EXPECT_EQ(devices.seen.size(), 1 + 41);
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, UsesOptimisedProgrammingWhereItIsOffered) {
  for (testing::FakeNode& node : devices.nodes) node.optimised_sl2vl = true;
  start();
  sync();
  EXPECT_TRUE(all_hold_settings());
  EXPECT_EQ(map_sets(), 10);
}

TEST_F(WriterTest, InputsWithALaneOfTheirOwnCostOneSetEachBesideTheWildcard) {
  devices.node_of(trunk).optimised_sl2vl = true;
  settings.lanes.assign(settings.lanes.size(), nullptr);
  settings.lanes[trunk] = by_input();
  start();
  EXPECT_TRUE(sync().in_sync());
  EXPECT_TRUE(holds_settings(trunk));
  EXPECT_EQ(map_sets(), 1 + 2);
}

TEST_F(WriterTest, AResetIsFoundThoughItLeavesMostInputsRight) {
  settings.lanes[trunk] = by_input();
  start();
  sync();
  std::ranges::fill(devices.ports[trunk].maps, settings.lanes[trunk]->sl2vl);
  writer->check(trunk);
  EXPECT_EQ(sync().sets, 2);
  EXPECT_TRUE(holds_settings(trunk));
}

TEST_F(WriterTest, ASwitchThatKeepsOneMapForAllInputsIsFoundOut) {
  devices.node_of(trunk).maps_by_input = false;
  settings.lanes[trunk] = by_input();
  start();
  EXPECT_TRUE(sync().one_map.empty()) << "once is no proof";
  EXPECT_EQ(sync().one_map, std::vector{trunk});
}

TEST_F(WriterTest, ABusyAgentHasRejectedNothing) {
  start();
  devices.on_reply = [](mad::Packet& reply) {
    if (reply.bytes[1] == raw(mad::Class::congestion)) reply.bytes[5] = 1;
    return true;
  };
  const SyncReport report = sync();
  EXPECT_FALSE(report.in_sync());
  EXPECT_TRUE(report.cc_rejected.empty());
}

TEST_F(WriterTest, AnAdapterWhoseCcAgentHasGoneStillGetsItsLanes) {
  start();
  devices.node_of(host).cc = testing::Offer::ignores;
  EXPECT_EQ(sync().unconfirmed, (std::vector<Unconfirmed>{{host, Failure::no_reply}}));
  EXPECT_TRUE(holds_settings(host));
}

TEST_F(WriterTest, WritesBothBlocksOfALargeTable) {
  devices.ports[host].entries = 64;
  settings.lanes[host] = std::make_shared<LaneTables>(LaneTables{VlArbTable(50, {Vl{0}, 64})});
  start();
  EXPECT_TRUE(sync().in_sync());
  EXPECT_TRUE(holds_settings(host));
}

TEST_F(WriterTest, LeavesAPortAloneIfItsTableDoesNotFit) {
  settings.lanes[host] = std::make_shared<LaneTables>(LaneTables{VlArbTable(9, {Vl{0}, 64})});
  start();
  EXPECT_EQ(sync().unconfirmed, (std::vector<Unconfirmed>{{host, Failure::not_offered}}));
  EXPECT_EQ(devices.ports[host].high[0].weight, 4);
}

TEST_F(WriterTest, ARestartedDaemonFindsNothingToWrite) {
  start();
  sync();
  start({}, Originals(writer->originals()));
  EXPECT_TRUE(sync().in_sync());
  EXPECT_EQ(devices.count_sets(), 0);
}

TEST_F(WriterTest, ListsADeadDeviceAndFinishesWhenItReturns) {
  start();
  devices.node_of(host).dead = true;
  EXPECT_EQ(sync().unconfirmed, (std::vector<Unconfirmed>{{host, Failure::no_reply}}));
  devices.node_of(host).dead = false;
  sync();
  EXPECT_TRUE(sync().in_sync());
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, StopsAtAStepThatTheDeviceDidNotKeepAndTriesEverMoreRarely) {
  start();
  devices.node_of(host).keeps_sets = false;
  std::size_t sets = 0;
  sync();
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(sync().unconfirmed, (std::vector<Unconfirmed>{{host, Failure::not_kept}}));
    sets += devices.count_sets();
  }
  EXPECT_EQ(sets, 7);
}

TEST_F(WriterTest, ConvergesThroughHeavyLoss) {
  start();
  std::mt19937 random(7);
  devices.on_reply = [&](mad::Packet&) { return random() % 100 >= 36; };
  int syncs = 1;
  while (!sync().in_sync()) ASSERT_LT(++syncs, 10);
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, ReadBackFindsCountsAndRepairsDrift) {
  start();
  sync();
  EXPECT_TRUE(writer->audit(1000).drifted.empty());
  devices.ports[trunk].high = {{Vl{0}, 200}};
  devices.node_of(host).cc_setting[5] = 99;
  const SyncReport report = writer->audit(1000);
  EXPECT_EQ(report.drifted, (std::vector{trunk, host}));
  EXPECT_EQ(report.sets, 2);
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, ReadBackTakesSmallSlicesAndReachesEveryInputPort) {
  devices.node_of(trunk).optimised_sl2vl = true;
  start();
  sync();
  devices.seen.clear();
  writer->audit(6);
  EXPECT_LE(devices.seen.size(), 6);
  devices.ports[trunk].maps[33][5] = Vl{3};
  devices.ports[fabric[trunk].peer].maps[17][5] = Vl{3};
  std::size_t drifted = 0;
  for (int round = 0; round < 41; ++round) drifted += writer->audit(1000).drifted.size();
  EXPECT_EQ(drifted, 2);
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, ABounceMakesItCheckTheSwitchsOtherAdapters) {
  const testing::FakePort stock = devices.ports[host];
  start();
  sync();
  devices.ports[host] = devices.ports[testing::port_of(fabric, "l02")] = stock;
  Fabric without = fabric;
  without.disconnect(host);
  writer->set_fabric(without, discover::Prober(engine).probe(without));
  writer->set_fabric(fabric, discover::Prober(engine).probe(fabric));
  const SyncReport report = sync();
  EXPECT_EQ(report.ports_written, 2);
  EXPECT_TRUE(report.drifted.empty());
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, AManagersRestartMakesItCheckEveryPort) {
  const auto stock = devices.ports;
  start();
  sync();
  devices.ports = stock;
  writer->invalidate_all();
  sync();
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, ATopologyChangeCostsNothingOnOtherSwitches) {
  start();
  sync();
  Fabric changed = fabric;
  changed.disconnect(host);
  writer->set_fabric(changed, discover::Prober(engine).probe(changed));
  EXPECT_TRUE(sync().in_sync());
  EXPECT_EQ(devices.count_sets(), 0);
  EXPECT_EQ(std::ranges::count(devices.seen, fabric.lid_of(fabric[trunk].peer), &testing::SeenMad::lid), 0);
}

TEST_F(WriterTest, WritesNothingUntilTheOriginalsAreSaved) {
  bool disk_full = true;
  int saves = 0;
  start({.persist = [&](const Originals& originals) -> Result<> {
    EXPECT_EQ(devices.count_sets(), 0);
    EXPECT_EQ(originals.size(), 12);
    ++saves;
    return disk_full ? fail({}, "disk full", "") : Result<>();
  }});
  const SyncReport report = sync();
  EXPECT_EQ(report.error->what, "disk full");
  EXPECT_EQ(report.unconfirmed.size(), 12);
  EXPECT_EQ(devices.count_sets(), 0);
  disk_full = false;
  EXPECT_TRUE(sync().in_sync());
  std::ranges::fill(settings.lanes, two_lanes(255));
  sync();
  EXPECT_EQ(saves, 2);
}

TEST_F(WriterTest, RestoresExactlyWhatWasThereEvenAfterARestart) {
  devices.node_of(trunk).optimised_sl2vl = true;
  devices.ports[trunk].maps[9][4] = Vl{3};
  devices.node_of(trunk).cc_setting[50] = 0x42;  // in the credit mask, which IBShare never sets
  for (testing::FakePort& port : devices.ports) {
    port.low.resize(8);
    port.high.resize(8);
  }
  const auto ports = devices.ports;
  const auto nodes = devices.nodes;
  start();
  sync();
  start({}, *parse_originals(serialise(writer->originals()), "f"));
  sync();
  EXPECT_TRUE(writer->restore().in_sync());
  for (const PortId id : ports.ids()) {
    const testing::FakePort& now = devices.ports[id];
    EXPECT_TRUE(now.low == ports[id].low && now.high == ports[id].high && now.maps == ports[id].maps)
        << fabric.name(id);
  }
  for (const NodeId id : nodes.ids()) {
    EXPECT_EQ(devices.nodes[id].cc_setting, nodes[id].cc_setting);
    EXPECT_EQ(devices.nodes[id].cc_table, nodes[id].cc_table);
  }
  devices.seen.clear();
  writer->audit(1000);
  EXPECT_EQ(devices.seen.size(), 0);
}

TEST_F(WriterTest, KeepsTheOriginalsOfAPortThatRestoreDidNotReach) {
  start();
  sync();
  devices.node_of(host).dead = true;
  EXPECT_EQ(writer->restore().unconfirmed, (std::vector<Unconfirmed>{{host, Failure::no_reply}}));
  EXPECT_EQ(writer->originals().size(), 1);
}

TEST_F(WriterTest, APartThatIsNoLongerWantedGetsItsOriginalBack) {
  const testing::FakeNode first = devices.node_of(host);
  start();
  sync();
  settings.adapters[host] = nullptr;
  EXPECT_EQ(sync().ports_written, 1);
  EXPECT_EQ(devices.node_of(host).cc_setting, first.cc_setting);
  EXPECT_EQ(devices.node_of(host).cc_table, first.cc_table);
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, ADryRunPredictsTheSetsAndSendsNone) {
  start();
  std::size_t sets = 0;
  for (const Change& change : writer->preview(settings)) sets += change.sets;
  EXPECT_EQ(devices.count_sets(), 0);
  EXPECT_EQ(sync().sets, sets);
  EXPECT_TRUE(writer->preview(settings).empty());
}

TEST_F(WriterTest, AnObserverSendsNoSet) {
  start({.observe = true});
  EXPECT_EQ(sync().unconfirmed.size(), 12);
  writer->audit(1000);
  writer->restore();
  EXPECT_EQ(engine.counts().sets, 0);
  EXPECT_TRUE(writer->originals().empty());
}

TEST_F(WriterTest, ACancelledSyncIsFinishedByTheNext) {
  start();
  devices.on_reply = [&](mad::Packet&) {
    if (engine.counts().sets == 50) engine.cancel();
    return true;
  };
  EXPECT_FALSE(sync().in_sync());
  engine.resume();
  EXPECT_TRUE(sync().in_sync());
  EXPECT_TRUE(all_hold_settings());
}

TEST_F(WriterTest, NeedsTheCongestionKey) {
  devices.node_of(host).cc_key = 5;
  start();
  EXPECT_FALSE(sync().in_sync());
  for (testing::FakeNode& node : devices.nodes) node.cc_key = 5;
  engine.set_keys({.cc_key = mad::Key{5}});
  EXPECT_TRUE(sync().in_sync());
}

}  // namespace
}  // namespace ibshare::apply
