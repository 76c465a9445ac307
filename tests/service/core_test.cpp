#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

const wire::Manager master{.state = wire::ManagerState::master};

TEST_F(Service, GoesFromWaitingThroughSyncingToInSync) {
  Rig rig(config);
  EXPECT_EQ(rig.state(), "waiting");
  rig.hear(master);
  rig.hear_snapshot();
  rig.finish_job();
  EXPECT_EQ(rig.state(), "syncing");
  EXPECT_TRUE(rig.tables.empty()) << "OpenSM would overwrite the originals before they are stored";
  rig.finish_job();
  EXPECT_EQ(rig.state(), "in-sync");
  ASSERT_EQ(rig.tables.size(), 1);
  EXPECT_TRUE(rig.tables[0].confirmed);
  EXPECT_EQ(rig.collect->serial, 1);
}

TEST_F(Service, ThePluginGetsNoTablesWhileTheOriginalsCannotBeStored) {
  Rig rig(config);
  rig.report.error = Error{{}, "no space", ""};
  rig.connect();
  EXPECT_EQ(rig.state(), "degraded");
  EXPECT_TRUE(rig.tables.empty());
}

TEST_F(Service, AnEqualSnapshotKeepsTheControllerEvenAcrossAReconnect) {
  Rig rig(config);
  rig.connect();
  const auto first = rig.registry.deployment();
  const control::Controller* controller = rig.core.view().controller;
  rig.hear_snapshot();
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_EQ(rig.collect->serial, 2);

  rig.lose_plugin();
  rig.settle();
  rig.hear(master);
  rig.hear_snapshot();
  EXPECT_TRUE(std::get<ProbeJob>(rig.job.value()).start_over);
  rig.settle();
  EXPECT_EQ(rig.registry.deployment(), first);
  EXPECT_EQ(rig.core.view().controller, controller);
  EXPECT_EQ(rig.tables.size(), 2) << "the new plugin must be told too";
}

TEST_F(Service, ANewTopologyCutsTheSyncShortAndIsPlannedAnew) {
  Rig rig(config);
  rig.connect();
  rig.pass(1s);
  ASSERT_TRUE(rig.job);
  rig.subnet = testing::dumbbell(3);
  rig.hear_snapshot();
  EXPECT_EQ(rig.cancels, 1);
  rig.report.drifted = {PortId{100'000}};
  rig.finish_job();
  rig.report = {};
  rig.settle();
  EXPECT_EQ(rig.core.view().deployment->subnet.fabric.host_ports().size(), 6);
  EXPECT_EQ(rig.state(), "in-sync");
}

TEST_F(Service, LosingTheMastershipStopsTheWriterAtOnce) {
  Rig rig(config);
  rig.connect();
  rig.pass(1s);
  rig.hear(wire::Manager{.state = wire::ManagerState::standby});
  EXPECT_EQ(rig.cancels, 1);
  rig.settle();
  rig.pass(1min);
  EXPECT_FALSE(rig.job);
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
    EXPECT_TRUE(!rig.job && rig.syncs.empty() && rig.tables.empty());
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
  EXPECT_THAT(rig.findings(), ::testing::IsEmpty());
}

TEST_F(Service, ObservingWritesNothingAnywhere) {
  config.observe = true;
  Rig rig(config);
  rig.connect();
  rig.pass(1min);
  EXPECT_EQ(rig.state(), "observing");
  EXPECT_TRUE(!rig.job && rig.syncs.empty() && rig.tables.empty() && !rig.collect->clear_wait_counters);
  EXPECT_FALSE(std::filesystem::exists(config.state_dir));
}

TEST_F(Service, APortThatDoesNotConfirmDegradesUntilItDoes) {
  Rig rig(config);
  rig.report.unconfirmed = {{testing::port_of(rig.subnet.fabric, "l01"), apply::Failure::no_reply}};
  rig.connect();
  EXPECT_EQ(rig.state(), "degraded");
  EXPECT_FALSE(rig.tables.back().confirmed);
  const Json progress = rig.ask({{"command", "progress"}, {"ports", true}})["result"];
  EXPECT_THAT(progress["unconfirmed"][0]["name"], HasSubstr("l01"));
  rig.report = {};
  rig.pass(1s);
  rig.settle();
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_TRUE(rig.tables.back().confirmed);
}

TEST_F(Service, WhatOpenSmRewroteIsCheckedAgain) {
  Rig rig(config);
  rig.connect();
  const PortKey name = key_of(rig.subnet.fabric, testing::port_of(rig.subnet.fabric, "l01"));
  rig.hear(wire::Rewritten{{name, {Guid{0xdead}, 1}}});
  EXPECT_EQ(rig.state(), "syncing");
  rig.settle();
  EXPECT_EQ(rig.syncs.back().rewritten, std::vector{name});
}

TEST_F(Service, ReadingsCountOnlyForTheirOwnSnapshotAndTheirHistoryIsBounded) {
  Rig rig(config);
  rig.connect();
  const PortSample sample{testing::port_of(rig.subnet.fabric, "l01"), 1s, 1'000'000'000, 250'000, 0, 0};
  rig.hear(wire::Readings{99, {{}, {sample}}});
  EXPECT_EQ(rig.core.view().collector.sweeps, 0);
  EXPECT_FALSE(rig.core.on_message(wire::Readings{1, {{}, {{PortId{100'000}, 1s}}}}));
  for (std::size_t i = 0; i < max_rate_samples + 5; ++i) {
    rig.pass(1s);
    rig.hear(wire::Readings{1, {rig.now.steady, {sample}}});
    rig.settle();
  }
  EXPECT_EQ(rig.core.view().rates.at("a").size(), max_rate_samples);
  EXPECT_NEAR(rig.ask({{"command", "status"}})["result"]["tenants"][0]["gbps"].get<double>(), 8, 0.1);
  rig.pass(1min);
  EXPECT_TRUE(rig.ask({{"command", "status"}})["result"]["tenants"][0]["gbps"].is_null()) << "a stale rate";
}

TEST_F(Service, AFailedLocalPortIsTriedAgainFromTheStart) {
  Rig rig(config);
  rig.connect();
  rig.pass(1s);
  rig.job.reset();
  rig.core.on_outcome({Error{{}, "gone", ""}});
  rig.pass(10ms);
  EXPECT_THAT(rig.findings(), Contains("local-port"));
  EXPECT_FALSE(rig.job);
  rig.pass(1s);
  EXPECT_TRUE(std::get<ProbeJob>(rig.job.value()).start_over);
  rig.settle();
  EXPECT_EQ(rig.state(), "in-sync");
}

TEST_F(Service, GuaranteesThatNoLongerFitRaiseAnAlarmAndAreStillWritten) {
  write_policy("tenants: {a: {members: [l01, r01], min: 60 Gb/s}}");
  Rig rig(config);
  rig.connect();
  const PortId trunk = rig.subnet.fabric.port(NodeId{0}, 1);
  rig.subnet.fabric.connect(trunk, rig.subnet.fabric[trunk].peer, {1, Speed::edr});
  rig.hear_snapshot();
  rig.settle();
  EXPECT_THAT(rig.findings(), Contains("overbooked"));
  EXPECT_TRUE(rig.core.confirmed());
  EXPECT_TRUE(rig.add("job").contains("result")) << "it asks for no promise";
}

TEST_F(Service, ACleanStopLeavesThePlansOwnSettings) {
  Rig rig(config);
  rig.connect();
  rig.core.stop();
  rig.core.act();
  EXPECT_FALSE(rig.core.stopped());
  rig.settle();
  EXPECT_TRUE(rig.core.stopped());
  EXPECT_TRUE(rig.syncs.back().settings->adapters == rig.registry.deployment()->plan.settings.adapters);
}

}  // namespace
}  // namespace ibshare::service
