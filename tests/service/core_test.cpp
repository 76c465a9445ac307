// The core's states, and what it tells the plugin.
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

const wire::Manager master{.state = wire::ManagerState::master};

TEST_F(Service, GoesFromWaitingThroughSyncingToInSync) {
  Rig rig(config);
  EXPECT_EQ(rig.state(), "waiting");
  std::string meanwhile;
  rig.during_a_sync([&] {
    meanwhile = rig.state();
    EXPECT_TRUE(rig.tables.empty()) << "OpenSM would overwrite the originals before they are stored";
  });
  rig.connect();
  EXPECT_EQ(meanwhile, "syncing");
  EXPECT_EQ(rig.state(), "in-sync");
  ASSERT_EQ(rig.tables.size(), 1);
  EXPECT_TRUE(rig.tables[0].confirmed);
  EXPECT_EQ(rig.collect->serial, 1);
}

TEST_F(Service, ThePluginGetsNoTablesWhileTheOriginalsCannotBeStored) {
  Rig rig(config);
  rig.during_a_sync([&] { rig.disk.full = true; });
  rig.connect();
  EXPECT_EQ(rig.state(), "degraded");
  EXPECT_THAT(rig.findings(), Contains("originals-not-saved"));
  for (const wire::Tables& sent : rig.tables) EXPECT_THAT(sent.ports, IsEmpty());
  EXPECT_EQ(rig.devices.count_sets(), 0);
}

TEST_F(Service, ThePluginGetsNoTablesForAPortWhoseOriginalsCouldNotBeRead) {
  Rig rig(config);
  rig.during_a_sync([&] { rig.node("r02").dead = true; });
  rig.connect();
  EXPECT_EQ(rig.tables.back().find(rig.key("r02")), nullptr);
  EXPECT_NE(rig.tables.back().find(rig.key("r01")), nullptr);
  rig.node("r02").dead = false;
  rig.pass(10s);
  EXPECT_NE(rig.tables.back().find(rig.key("r02")), nullptr);
}

TEST_F(Service, AnEqualSnapshotKeepsThePlanEvenAcrossAReconnect) {
  Rig rig(config);
  rig.connect();
  const Status first = rig.status();
  rig.daemon.set_subnet(rig.subnet);
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_EQ(rig.collect->serial, 2);

  rig.daemon.set_manager(std::nullopt);
  rig.settle();
  rig.probes.clear();
  rig.connect();
  EXPECT_TRUE(rig.probes.at(0).start_over);
  EXPECT_EQ(rig.status().deployment, first.deployment);
  EXPECT_EQ(rig.status().settings, first.settings);
  EXPECT_EQ(rig.tables.size(), 2) << "the new plugin must be told too";
}

TEST_F(Service, ANewTopologyCutsTheSyncShortAndIsPlannedAnew) {
  Rig rig(config);
  rig.connect();
  rig.during_a_sync([&] {
    rig.subnet.fabric.disconnect(rig.port("l04"));
    rig.daemon.set_subnet(rig.subnet);
  });
  rig.pass(1s);
  EXPECT_EQ(rig.cancels, 1);
  EXPECT_EQ(rig.status().fabric().host_ports().size(), 7);
  EXPECT_EQ(rig.state(), "in-sync");
}

TEST_F(Service, LosingTheMastershipStopsTheWriterAtOnce) {
  Rig rig(config);
  rig.during_a_sync([&] { rig.daemon.set_manager(wire::Manager{.state = wire::ManagerState::standby}); });
  rig.connect();
  rig.pass(1min);
  EXPECT_EQ(rig.cancels, 1);
  EXPECT_EQ(rig.devices.count_sets(), 0);
  EXPECT_EQ(rig.state(), "standby");
  EXPECT_THAT(rig.apply(other_weights)["error"]["what"], HasSubstr("standby"));
}

TEST_F(Service, PreflightStopsEveryWriteUntilItsCauseIsGone) {
  for (const wire::Manager& unsafe : {wire::Manager{.qos = false}, wire::Manager{.congestion_control = true},
                                      wire::Manager{.engine_owns_lanes = true}}) {
    Rig rig(config);
    rig.connect(unsafe);
    rig.pass(1min);
    EXPECT_EQ(rig.state(), "degraded");
    EXPECT_TRUE(rig.syncs.empty() && rig.tables.empty());
    EXPECT_FALSE(rig.collect->clear_wait_counters);
    rig.hear(master);
    rig.settle();
    EXPECT_EQ(rig.state(), "in-sync");
    EXPECT_TRUE(rig.collect->clear_wait_counters);
  }
}

TEST_F(Service, WarnsOfAStandbyOnlyIfSlsCouldMove) {
  Rig rig(config);
  rig.connect({.other_managers = {Guid{1}}});
  EXPECT_THAT(rig.findings(), Contains("failover-moves-sls"));
  rig.apply("tenants: {a: {members: l01, sl: 3}}");
  EXPECT_THAT(rig.findings(), IsEmpty());
}

TEST_F(Service, ObservingWritesNothingAnywhere) {
  config.observe = true;
  Rig rig(config);
  rig.connect();
  rig.pass(1min);
  EXPECT_EQ(rig.state(), "observing");
  EXPECT_TRUE(rig.syncs.empty() && rig.tables.empty() && !rig.collect->clear_wait_counters);
  EXPECT_FALSE(std::filesystem::exists(config.state_dir));
}

TEST_F(Service, APortThatDoesNotConfirmDegradesUntilItDoes) {
  Rig rig(config);
  rig.node("l01").keeps_sets = false;
  rig.connect();
  EXPECT_EQ(rig.state(), "degraded");
  EXPECT_FALSE(rig.tables.back().confirmed);
  const Json progress = rig.ask({{"command", "progress"}, {"ports", true}})["result"];
  EXPECT_THAT(progress["unconfirmed"][0]["name"], HasSubstr("l01"));
  rig.node("l01").keeps_sets = true;
  rig.pass(1s);
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_TRUE(rig.tables.back().confirmed);
}

TEST_F(Service, WhatOpenSmRewroteIsCheckedAgain) {
  Rig rig(config);
  rig.connect();
  rig.hear(wire::Rewritten{{rig.key("l01"), {Guid{0xdead}, 1}}});
  EXPECT_EQ(rig.state(), "syncing");
  rig.settle();
  EXPECT_EQ(rig.syncs.back().rewritten, std::vector{rig.key("l01")});
}

TEST_F(Service, ReadingsCountOnlyForTheirOwnSnapshotAndTheirHistoryIsBounded) {
  config.read_back_rate = 1;
  Rig rig(config);
  rig.connect();
  const PortSample sample{rig.port("l01"), 1s, 1'000'000'000, 250'000, 0, 0};
  rig.hear(wire::Readings{99, {{}, {sample}}});
  EXPECT_EQ(rig.status().collector.sweeps, 0);
  rig.hear(wire::Readings{1, {{}, {{PortId{100'000}, 1s}}}});
  EXPECT_EQ(rig.plugins_dropped, 1);
  for (std::size_t i = 0; i < max_rate_samples + 5; ++i) {
    rig.pass(1s);
    rig.hear(wire::Readings{1, {rig.daemon.now(), {sample}}});
  }
  EXPECT_EQ(rig.status().rates_of("a").size(), max_rate_samples);
  EXPECT_NEAR(rig.ask({{"command", "status"}})["result"]["tenants"][0]["gbps"].get<double>(), 8, 0.1);
  rig.pass(1min);
  EXPECT_TRUE(rig.ask({{"command", "status"}})["result"]["tenants"][0]["gbps"].is_null()) << "a stale rate";
}

TEST_F(Service, GuaranteesThatNoLongerFitRaiseAnAlarmAndAreStillWritten) {
  write_policy("tenants: {a: {members: [l01, r01], min: 60 Gb/s}}");
  Rig rig(config);
  rig.connect();
  const PortId trunk = rig.port("sw-l");
  rig.subnet.fabric.connect(trunk, rig.subnet.fabric[trunk].peer, {1, Speed::edr});
  rig.connect();
  EXPECT_THAT(rig.findings(), Contains("overbooked"));
  EXPECT_TRUE(rig.status().confirmed);
  EXPECT_TRUE(rig.add("job").contains("result")) << "it asks for no promise";
}

// What the plugin of release 0.1.0 sent on the lab's dumbbell. OpenSM keeps it loaded through an upgrade.
TEST_F(Service, UnderstandsThePluginOfTheFirstRelease) {
  const std::string recorded =
      formats::read_file(testing::source_path("tests/service/plugin-frames-0.1.0"), formats::mebibyte)
          .value();
  std::vector<wire::Message> messages;
  Subnet subnet;
  for (std::string_view rest = recorded; !rest.empty();) {
    const std::size_t size = wire::frame_size(rest, rest.size()).value();
    const wire::Message& message = messages.emplace_back(wire::decode(rest.substr(0, size)).value());
    if (const auto* snapshot = std::get_if<wire::Snapshot>(&message))
      subnet = {snapshot->fabric, snapshot->routes};
    rest.remove_prefix(size);
  }
  Rig rig(config, subnet);
  rig.daemon.set_subnet(subnet);
  for (const wire::Message& message : messages) {
    rig.hear(message);
    rig.settle();
  }
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_NEAR(rig.ask({{"command", "status"}})["result"]["tenants"][0]["gbps"].get<double>(), 57, 2);
}

TEST_F(Service, QueriesAndCountersGoOnWhileAChangeIsPlanned) {
  Rig rig(config);
  rig.connect();
  rig.daemon.collecting = true;
  rig.daemon.planning_time = 10s;
  const reconcile::Ticket ticket = rig.daemon.ask(intent::Apply{{"new.yaml", other_weights}});
  rig.daemon.run_until(rig.daemon.now() + 5s);
  EXPECT_FALSE(rig.daemon.replies.contains(ticket));
  const Json status = rig.request({{"command", "status"}})["result"];
  EXPECT_EQ(status["generation"], 1);
  EXPECT_GE(status["collector"]["sweeps"], 9);
}

TEST_F(Service, ARequestWhoseClientHasGoneIsNeverStarted) {
  Rig rig(config);
  rig.connect();
  rig.daemon.ask(intent::AddedTenant{"first"});
  rig.daemon.tell(reconcile::Withdrawn{rig.daemon.ask(intent::AddedTenant{"second"})});
  rig.settle();
  ASSERT_EQ(rig.intent().added.size(), 1);
  EXPECT_EQ(rig.intent().added[0].name, "first");
}

}  // namespace
}  // namespace ibshare::service
