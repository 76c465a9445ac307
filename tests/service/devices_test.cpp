// The core and the runner together: what reaches the devices when they, or the local port, misbehave.
#include "tests/fake_devices/held.hpp"
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

const std::string capped = "tenants: {a: {members: [l01, r01], max_per_port: 20 Gb/s}}";

TEST_F(Service, AFailedLocalPortIsTriedAgainFromTheStart) {
  Rig rig(config);
  rig.connect();
  rig.daemon.disturb_port(false);
  rig.pass(1s);
  EXPECT_THAT(rig.findings(), Contains("local-port"));
  rig.devices.seen.clear();
  rig.pass(5s);
  EXPECT_THAT(rig.devices.seen, IsEmpty());

  // Meanwhile a host has been reset.
  const testing::FakePort planned = std::exchange(rig.devices.ports[rig.port("l01")], {.maps{Sl2Vl{}}});
  rig.daemon.disturb_port(true);
  rig.pass(1s);
  EXPECT_TRUE(rig.probes.back().start_over);
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_EQ(rig.devices.ports[rig.port("l01")].low, planned.low);
}

TEST_F(Service, ARestoreThatOnePortMissesTriesOnlyThatPortAgain) {
  Rig rig(config);
  const auto first = testing::held_by(rig.devices);
  rig.connect();
  rig.node("l01").dead = true;
  rig.restore();
  EXPECT_EQ(rig.state(), "degraded");
  std::vector<Error> damage;
  EXPECT_EQ(rig.store().read_originals(damage).size(), 1);

  // What the operator writes to the others from now on is theirs.
  VlArbTable& theirs = rig.devices.ports[rig.port("r01")].high;
  const VlArbTable original = std::exchange(theirs, {{Vl{0}, 200}});
  rig.devices.seen.clear();
  rig.pass(1min);
  EXPECT_EQ(rig.devices.seen.size(), rig.mads_to("l01"));
  EXPECT_LT(rig.devices.seen.size(), 40) << "ever more rarely";
  EXPECT_EQ(std::exchange(theirs, original).at(0).weight, 200);

  rig.node("l01").dead = false;
  rig.pass(1min);
  EXPECT_EQ(rig.state(), "observing");
  EXPECT_EQ(testing::held_by(rig.devices), first);
  EXPECT_THAT(rig.store().read_originals(damage), IsEmpty());
}

TEST_F(Service, ADeviceThatNeverAnswersHoldsUpNoOther) {
  Rig rig(config);
  rig.node("l04").dead = true;
  rig.connect();
  EXPECT_THAT(rig.findings(), Contains("ports-unanswered"));
  rig.pass(10s);
  Duration longest{};
  rig.daemon.before_event = [&](const reconcile::Event& event) {
    if (const auto* job = std::get_if<runner::Outcome>(&event)) longest = std::max(longest, job->took);
  };
  rig.probes.clear();
  rig.pass(1min);
  EXPECT_LT(longest, config.pace.timeout / 10);
  EXPECT_LE(rig.probes.size(), 9);

  rig.node("l04").dead = false;
  rig.pass(30s);
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_TRUE(rig.status().deployment->subnet.offer(rig.port("l04")).cc);
}

TEST_F(Service, ADeviceThatWasOnlyUnheardAboutCcIsAskedAgain) {
  Rig rig(config);
  const auto has_cc = [&] { return rig.status().deployment->subnet.offer(rig.port("l01")).cc; };
  rig.node("l01").cc = testing::Offer::ignores;
  rig.connect();
  rig.pass(10s);
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_FALSE(has_cc());
  rig.node("l01").cc = testing::Offer::yes;
  rig.pass(1min);
  EXPECT_TRUE(has_cc());
}

TEST_F(Service, ASwitchThatKeepsOneMapGetsOneAndSaysSo) {
  Rig rig(config);
  rig.node("sw-l").maps_by_input = false;
  const auto first = testing::held_by(rig.devices);
  rig.connect();
  rig.pass(1s);
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_THAT(rig.findings(), ::testing::ElementsAre("one-sl2vl-map"));
  const Settings& planned = rig.status().deployment->plan.settings;
  EXPECT_THAT(rig.devices.ports[rig.port("sw-l")].maps,
              ::testing::Each(planned.lanes[rig.port("sw-l")]->sl2vl));
  EXPECT_THAT(planned.lanes[rig.port("sw-r")]->by_input, Not(IsEmpty()));
  rig.restore();
  EXPECT_EQ(testing::held_by(rig.devices), first);
}

TEST_F(Service, CcThatIsNotKeptIsNotCountedOn) {
  write_policy("tenants: {a: {members: [l01, r01], weight: 50}, b: {members: [l02, r02]}}");
  Rig rig(config);
  rig.node("sw-l").keeps_cc_sets = rig.node("l01").keeps_cc_sets = false;
  const auto first = testing::held_by(rig.devices);
  rig.connect();
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_THAT(rig.findings(), ::testing::ElementsAre("cc-rejected"));
  EXPECT_EQ(rig.status().deployment->plan.links[rig.port("sw-l")]->lanes.size(), 3)
      << "CC would have had them share one";
  rig.restore();
  EXPECT_EQ(rig.state(), "observing");
  EXPECT_EQ(testing::held_by(rig.devices), first);
}

TEST_F(Service, ACapThatCanNoLongerBeLiftedIsReported) {
  write_policy(capped);
  Rig rig(config);
  const auto first = testing::held_by(rig.devices);
  rig.connect();
  rig.daemon.config.cc = false;
  rig.restart();
  EXPECT_THAT(rig.findings(), Contains("cc-left-behind"));
  rig.restore();
  EXPECT_EQ(rig.state(), "degraded");
  rig.devices.seen.clear();
  rig.pass(1min);
  EXPECT_THAT(rig.devices.seen, IsEmpty());

  rig.daemon.config.cc = true;
  rig.restart();
  EXPECT_EQ(rig.state(), "observing");
  EXPECT_EQ(testing::held_by(rig.devices), first);
}

TEST_F(Service, ARestoreOnAFullDiskPutsThePortsBackAndSaysThatItWillNotLast) {
  Rig rig(config);
  const auto first = testing::held_by(rig.devices);
  rig.connect();
  rig.disk.full = true;
  EXPECT_THAT(rig.restore()["result"]["warnings"][0], HasSubstr("restart"));
  EXPECT_EQ(testing::held_by(rig.devices), first);
  EXPECT_THAT(rig.findings(), Contains("state-not-saved"));

  rig.disk.full = false;
  rig.pass(10s);
  rig.restart();
  EXPECT_EQ(rig.state(), "observing");
  EXPECT_EQ(testing::held_by(rig.devices), first);
}

TEST_F(Service, APortThatWasResetHasNotDriftedThoughWordOfItComesLate) {
  Rig rig(config);
  const PortId host = rig.port("l01");
  const testing::FakePort stock = rig.devices.ports[host];
  rig.connect();
  const auto planned = testing::held_by(rig.devices);
  const auto reset_and_await_repair = [&] {
    rig.devices.ports[host] = stock;
    ASSERT_TRUE(rig.daemon.run_until([&] { return testing::held_by(rig.devices) == planned; }, 10s));
    rig.pass(1s);
  };
  reset_and_await_repair();
  rig.hear(wire::Rewritten{{rig.key("l01")}});
  rig.pass(1min);
  EXPECT_EQ(rig.status().writer.drifted_ports, 0);

  reset_and_await_repair();
  rig.pass(1min);
  EXPECT_EQ(rig.status().writer.drifted_ports, 1) << "without that word, another writer did it";
}

TEST_F(Service, ACcAgentThatDropsSetsIsPlannedWithoutUntilTheKeysChange) {
  write_policy(capped);
  Rig rig(config);
  rig.node("l01").cc_key = 5;
  rig.connect();
  rig.pass(20s);
  EXPECT_THAT(rig.findings(), Contains("cc-rejected"));
  EXPECT_EQ(rig.state(), "in-sync");

  for (testing::FakeNode& node : rig.devices.nodes) node.cc_key = 5;
  rig.daemon.reload_keys({.cc_key = mad::Key{5}});
  rig.pass(5s);
  EXPECT_THAT(rig.findings(), Not(Contains("cc-rejected")));
  EXPECT_EQ(rig.state(), "in-sync");
}

// l01 sends, and its adapter's limiter is all that can hold its cap.
class Limited : public Service {
 protected:
  void start(testing::Offer sets = testing::Offer::yes) {
    write_policy(capped);
    config.rate_limiters = true;
    config.cc = false;
    rig.emplace(config);
    for (testing::FakeNode& node : rig->devices.nodes) node.nvidia = node.limiters = true;
    rig->node("l01").limit_sets = sets;
    sender().sends = 80;
    sender().sends_to = rig->port("r01");
    rig->daemon.collecting = true;
    rig->connect();
    rig->pass(10s);
  }
  testing::FakePort& sender() { return rig->devices.ports[rig->port("l01")]; }
  [[nodiscard]] bool offered(std::string_view name) const {
    return rig->status().deployment->subnet.offer(rig->port(name)).rate_limits;
  }

  std::optional<Rig> rig;
};

TEST_F(Limited, ACapOutlastsAStopAndIsNoOriginalForTheNextDaemon) {
  start();
  EXPECT_THAT(sender().qos_words, ::testing::Each(20'000));
  rig->daemon.stop();
  rig->settle();
  EXPECT_THAT(sender().qos_words, ::testing::Each(20'000));
  rig->start();
  rig->apply("tenants: {a: {members: [l01, r01], max_per_port: 30 Gb/s}}");
  rig->pass(10s);
  EXPECT_THAT(sender().qos_words, ::testing::Each(30'000));
  rig->restore();
  EXPECT_THAT(sender().qos_words, ::testing::Each(0));
}

TEST_F(Limited, APortThatRefusesOrDropsLimitsIsPlannedWithout) {
  for (const testing::Offer sets : {testing::Offer::refuses, testing::Offer::ignores}) {
    start(sets);
    EXPECT_THAT(rig->findings(), ::testing::ElementsAre("limits-rejected"));
    EXPECT_EQ(std::pair(offered("l01"), offered("r01")), std::pair(false, true));
    EXPECT_EQ(rig->state(), "in-sync");
  }
}

TEST_F(Limited, AManagerThatWritesLimitsIsNotFought) {
  start();
  sender().qos_words = {50'000};
  rig->pass(10s);
  EXPECT_THAT(rig->findings(), ::testing::ElementsAre("limits-overwritten"));
  EXPECT_EQ(rig->state(), "in-sync");
  EXPECT_THAT(rig->devices.ports[rig->port("r01")].qos_words, ::testing::Each(0));
  rig->restore();
  EXPECT_EQ(sender().qos_words, RateLimits{50'000});
}

// The loop has been driven away from the plan.
class Tuned : public Service {
 protected:
  // a's device takes the delay of its cap for a gap, and b sends more than a lane can deny it.
  void with_cc() {
    start(testing::Offer::yes, R"(tenants:
  a: {members: [l01, r01], weight: 4, max_per_port: 20 Gb/s}
  b: {members: [l02, r02], weight: 0.01, max_wait: 1ms}
  c: {members: [l04, r04], weight: 4}
)");
    for (int period = 0; period < 4; ++period) read(period == 0 ? 100.0 / 6 : 20, 2);
  }

  // The idle tenant's weight leaves the plan's table too few packets for the busy two to be 3 to 1.
  void with_lanes_alone() {
    start(testing::Offer::refuses, R"(tenants:
  a: {members: [l01, r01], weight: 3}
  b: {members: [l02, r02]}
  c: {members: [l04, r04], weight: 40}
)");
    for (int period = 0; period < 6; ++period) read(73, 27);
  }

  void stop() {
    rig->daemon.stop();
    EXPECT_TRUE(rig->daemon.running()) << "it has a last sync to do";
    rig->settle();
    EXPECT_FALSE(rig->daemon.running());
  }

  [[nodiscard]] std::vector<std::string> off_plan() const {
    return testing::differences(planned_, testing::held_by(rig->devices));
  }

  std::optional<Rig> rig;

 private:
  void start(testing::Offer cc, const std::string& policy) {
    write_policy(policy);
    rig.emplace(config);
    for (testing::FakeNode& node : rig->devices.nodes) node.cc = cc;
    rig->connect();
    planned_ = testing::held_by(rig->devices);
  }

  // c sends what fills the trunk.
  void read(Gbps a, Gbps b) {
    const auto sample = [&](const char* node, Gbps xmit, Gbps rcv) {
      const auto bytes = [](Gbps rate) { return static_cast<std::uint64_t>(rate * 1e9 / 8 / 2); };
      const bool waits = node[0] == 'l' && xmit > 0 && rig->node(node).cc != testing::Offer::yes;
      return PortSample{rig->port(node),    500ms,      bytes(xmit),
                        bytes(xmit) / 4122, bytes(rcv), waits ? 10'000'000 : 0};
    };
    const Gbps c = 100 - a - b;
    rig->pass(500ms);
    rig->hear(
        wire::Readings{1,
                       {rig->daemon.now(),
                        {sample("l01", a, 0), sample("l02", b, 0), sample("l04", c, 0), sample("r01", 0, a),
                         sample("r02", 0, b), sample("r04", 0, c), sample("sw-l", 100, 0)}}});
    rig->settle();
  }

  testing::Held planned_;
};

TEST_F(Tuned, ACleanStopLiftsCeilingsAndTimersAndLeavesTheLearntCap) {
  with_cc();
  ASSERT_THAT(off_plan(), ::testing::ElementsAre("l01 cc", "l02 cc", "l04 cc"));
  const auto learnt = rig->node("l01").cc_table;
  stop();
  EXPECT_THAT(off_plan(), ::testing::ElementsAre("l01 cc"));
  EXPECT_EQ(rig->node("l01").cc_table, learnt);
}

TEST_F(Tuned, ACleanStopPutsThePlansWeightsBack) {
  with_lanes_alone();
  ASSERT_THAT(off_plan(), Contains("sw-l/1 lanes"));
  stop();
  EXPECT_THAT(off_plan(), IsEmpty());
}

TEST_F(Tuned, AJobThatComesAndGoesLeavesTheOthersAdaptersAlone) {
  with_cc();
  const auto tuned = testing::held_by(rig->devices);
  const auto check = [&] {
    for (const std::string& part : testing::differences(tuned, testing::held_by(rig->devices)))
      EXPECT_THAT(part, Not(::testing::MatchesRegex("l0[124].*")));
  };
  ASSERT_TRUE(
      rig->ask({{"command", "tenant-add"}, {"name", "job"}, {"members", {"r03"}}}).contains("result"));
  check();
  rig->remove("job");
  check();
}

}  // namespace
}  // namespace ibshare::service
