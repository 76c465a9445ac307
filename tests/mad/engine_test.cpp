#include "mad/engine.hpp"

#include <gtest/gtest.h>

#include <random>

#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::mad {
namespace {

using namespace std::chrono_literals;

struct EngineTest : ::testing::Test {
  testing::FakeDevices devices{testing::dumbbell(39).fabric};
  std::vector<PortId> hosts = devices.fabric.host_ports();
  std::map<Outcome, int> outcomes;
  TimePoint start = devices.time;
  TimePoint last_good{};

  void ask(Engine& engine, PortId port, int count = 1, Method method = Method::get) {
    for (int i = 0; i < count; ++i) {
      engine.submit({devices.fabric.lid_of(port), Attribute::sl2vl, 0, method}, [this](const Reply& reply) {
        ++outcomes[reply.outcome];
        if (reply.ok()) last_good = reply.at;
      });
    }
  }
  void ask_all(Engine& engine, int count) {
    for (const PortId host : hosts) ask(engine, host, count);
  }
  // A period later, one request for each port, with the collector's patience.
  void sweep(Engine& engine, const std::vector<PortId>& ports) {
    devices.time += 500ms;
    for (const PortId port : ports) ask(engine, port);
    engine.run({.patience = 200ms});
  }
};

TEST_F(EngineTest, FillsTheWindowAndNoMore) {
  Engine engine(devices, {.window = 1000, .max_rate = 0, .smp_window = 1000});
  ask_all(engine, 10);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 780);
  EXPECT_EQ(devices.most_outstanding, max_window);
  EXPECT_EQ(engine.counts().sent, 780);
}

TEST_F(EngineTest, CapsWhatOneDeviceHasOutstanding) {
  Engine engine(devices, {.per_device = 3});
  ask(engine, hosts[0], 50);
  engine.run();
  EXPECT_EQ(devices.node_of(hosts[0]).most_outstanding, 3);
}

TEST_F(EngineTest, KeepsToTheRate) {
  Engine engine(devices, {.max_rate = 1000});
  ask_all(engine, 10);
  engine.run();
  EXPECT_NEAR(seconds(devices.time - start), 0.78, 0.01);
}

TEST_F(EngineTest, DeadDevicesCostOneDeadlineAndDelayNoOther) {
  Engine engine(devices, {.max_rate = 0, .smp_window = 64});
  for (int i = 0; i < 40; ++i) devices.node_of(hosts[i]).dead = true;
  ask_all(engine, 20);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::no_reply], 40 * 20);
  EXPECT_EQ(outcomes[Outcome::ok], 38 * 20);
  EXPECT_LT(last_good - start, 5ms);
  EXPECT_LT(devices.time - start, 4 * 200ms + 5ms);
}

TEST_F(EngineTest, ASilentDeviceCostsNoMoreTimeAndIsNoticedWhenItReturns) {
  Engine engine(devices);
  devices.node_of(hosts[0]).dead = true;
  ask(engine, hosts[0]);
  engine.run();
  start = devices.time;
  ask(engine, hosts[0], 5);
  engine.run();
  EXPECT_EQ(devices.time, start);

  devices.node_of(hosts[0]).dead = false;
  for (int period = 0; period < 2; ++period) {
    devices.time += 500ms;
    ask(engine, hosts[0]);
    engine.run();
  }
  EXPECT_EQ(outcomes[Outcome::ok], 1);
}

TEST_F(EngineTest, AllDevicesAreBackSoonAfterAnOutageOfOurOwnLink) {
  Engine engine(devices, {.window = 8});
  for (testing::FakeNode& node : devices.nodes) node.dead = true;
  ask_all(engine, 1);
  engine.run();
  for (testing::FakeNode& node : devices.nodes) node.dead = false;
  for (int period = 0; period < 2; ++period) {
    devices.time += 500ms;
    ask_all(engine, 1);
    engine.run();
  }
  EXPECT_EQ(outcomes[Outcome::ok], hosts.size());
}

TEST_F(EngineTest, ASlowDeviceLosesItsOwnRequestsWhenPatienceEnds) {
  Engine engine(devices);
  devices.node_of(hosts[0]).latency = 20ms;
  ask_all(engine, 50);
  engine.run({.patience = 100ms});
  EXPECT_GT(outcomes[Outcome::skipped], 35);
  EXPECT_LT(outcomes[Outcome::skipped], 50);
  EXPECT_LT(devices.time - start, 250ms);
}

TEST_F(EngineTest, ARunWithPatienceWaitsOneTimeoutAndTheRetriesGoOnBehindIt) {
  Engine engine(devices);
  devices.node_of(hosts[0]).dead = true;
  for (int run = 0; run < 4; ++run) {
    start = devices.time += 500ms;
    ask(engine, hosts[0], 3);
    engine.run({.patience = 200ms});
    EXPECT_EQ(devices.time - start, run == 0 ? 200ms : 0ms);
    EXPECT_EQ(outcomes[Outcome::no_reply], run == 3 ? 3 : 0) << "silent after four attempts, and no sooner";
  }
  EXPECT_EQ(outcomes[Outcome::skipped], 9);
}

TEST_F(EngineTest, ManyDeadDevicesAreAllSilentAfterFourRuns) {
  Engine engine(devices, {.window = 8});
  for (testing::FakeNode& node : devices.nodes) node.dead = true;
  for (int run = 0; run < 5; ++run) {
    outcomes.clear();
    sweep(engine, hosts);
  }
  EXPECT_EQ(outcomes[Outcome::no_reply], hosts.size());
}

TEST_F(EngineTest, ADeviceThatIgnoresOneAttributeIsFoundOut) {
  Engine engine(devices);
  devices.on_reply = [](Packet& reply) { return reply.bytes[17] != (raw(Attribute::sl2vl) & 0xff); };
  for (int run = 0; run < 4; ++run) {
    sweep(engine, {hosts[0]});
  }
  EXPECT_EQ(outcomes[Outcome::no_reply], 1);
}

TEST_F(EngineTest, ALowRateLeavesRoomToNoticeThatADeviceIsBack) {
  Engine engine(devices, {.max_rate = 100});
  devices.node_of(hosts[0]).dead = true;
  ask(engine, hosts[0]);
  engine.run();
  for (int run = 0; run < 4; ++run) {
    devices.node_of(hosts[0]).dead = run == 0;
    outcomes.clear();
    sweep(engine, hosts);
  }
  EXPECT_EQ(outcomes[Outcome::ok], hosts.size());
}

TEST_F(EngineTest, OneLostMadDoesNotMakeADeviceSilent) {
  Engine engine(devices);
  bool lost = false;
  devices.on_reply = [&](Packet&) { return std::exchange(lost, true); };
  for (int run = 0; run < 2; ++run) {
    sweep(engine, {hosts[0]});
  }
  EXPECT_EQ(outcomes, (std::map<Outcome, int>{{Outcome::ok, 1}, {Outcome::skipped, 1}}));
}

TEST_F(EngineTest, ARunWithoutPatienceStillTriesADeviceThatAnotherGaveUpOn) {
  Engine engine(devices);
  devices.node_of(hosts[0]).dead = true;
  ask(engine, hosts[0]);
  engine.run({.patience = 200ms});
  devices.node_of(hosts[0]).dead = false;
  ask(engine, hosts[0], 2);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 2);
}

TEST_F(EngineTest, GetsThroughHeavyLoss) {
  Engine engine(devices);
  std::mt19937 random(1);
  devices.on_reply = [&](Packet&) { return random() % 5 != 0; };
  ask(engine, hosts[0], 2000);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 2000);
  EXPECT_EQ(engine.counts().sent, 2000 + engine.counts().retries);
}

TEST_F(EngineTest, IgnoresRepliesThatDoNotMatch) {
  const std::vector<std::function<void(Packet&)>> faults{
      [](Packet& p) { p.bytes[1] = 4; },   [](Packet& p) { p.bytes[3] = 0x86; },
      [](Packet& p) { p.bytes[12] ^= 1; }, [](Packet& p) { p.bytes[17] ^= 1; },
      [](Packet& p) { p.bytes[23] ^= 1; }, [](Packet& p) { p.lid = Lid{999}; }};
  for (const auto& fault : faults) {
    Engine engine(devices, {.retries = 0});
    devices.on_reply = [&](Packet& packet) { return fault(packet), true; };
    ask(engine, hosts[0]);
    engine.run();
    EXPECT_EQ(engine.counts().stray, 1);
  }
  EXPECT_EQ(outcomes[Outcome::no_reply], faults.size());
}

TEST_F(EngineTest, RetriesAtOnceWhenTheRequestComesBack) {
  Engine engine(devices);
  int replies = 0;
  devices.on_reply = [&](Packet& packet) { return packet.bytes[3] = ++replies == 1 ? 1 : 0x81; };
  ask(engine, hosts[0]);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 1);
  EXPECT_EQ(engine.counts().retries, 1);
  EXPECT_LT(devices.time - start, 1ms);
}

TEST_F(EngineTest, ABusyDeviceIsGivenTimeAndHasRefusedNothing) {
  Engine engine(devices);
  TimePoint busy_until = start + 150ms;
  devices.on_reply = [&](Packet& packet) {
    return packet.bytes[5] = devices.time < busy_until ? 1 : 0, true;
  };
  ask(engine, hosts[0]);
  engine.run();
  busy_until += 1h;
  ask(engine, hosts[0]);
  engine.run();
  EXPECT_EQ(outcomes, (std::map<Outcome, int>{{Outcome::ok, 1}, {Outcome::busy, 1}}));
  EXPECT_EQ(engine.counts().sent, 8);
  EXPECT_EQ(engine.counts().refused + engine.counts().timeouts, 0);
}

TEST_F(EngineTest, FourSmpsAreOutstandingWhileOtherClassesFillTheWindow) {
  Engine engine(devices, {.max_rate = 0});
  ask_all(engine, 10);
  engine.run();
  EXPECT_EQ(devices.most_outstanding, 4);
  ask_all(engine, 10);
  for (const PortId host : hosts)
    engine.submit({devices.fabric.lid_of(host), Attribute::performance_class_info}, [](const Reply&) {});
  engine.run();
  EXPECT_EQ(devices.most_outstanding, 64);
  EXPECT_EQ(outcomes[Outcome::ok], 1560);
}

TEST_F(EngineTest, ADeadDeviceHoldsItsPlaceAmongTheSmpsForOneTimeout) {
  Engine engine(devices);
  for (int i = 0; i < 8; ++i) devices.node_of(hosts[i]).dead = true;
  ask_all(engine, 5);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 70 * 5);
  EXPECT_LT(last_good - start, 2 * 200ms + 20ms);
}

TEST_F(EngineTest, ADeviceThatIsSlowerThanTheTimeoutSucceeds) {
  for (const Duration latency : {201ms, 300ms, 750ms}) {
    Engine engine(devices);
    outcomes.clear();
    devices.time += 1min;
    devices.node_of(hosts[0]).latency = latency;
    ask(engine, hosts[0], 30, Method::set);
    engine.run();
    EXPECT_EQ(outcomes[Outcome::ok], 30) << seconds(latency);
    EXPECT_LE(engine.counts().retries, 5);
  }
}

TEST_F(EngineTest, ASilentDeviceThatComesBackSlowIsHeard) {
  Engine engine(devices);
  for (int period = 0; period < 6; ++period) {
    devices.node_of(hosts[0]).dead = period < 2;
    devices.node_of(hosts[0]).latency = 600ms;
    outcomes.clear();
    ask(engine, hosts[0]);
    engine.run();
    engine.drain();
    devices.time += 500ms;
    ask(engine, hosts[1]);
    engine.run();
  }
  EXPECT_EQ(outcomes[Outcome::ok], 2);
}

TEST_F(EngineTest, ASetForAllInputsIsGivenLonger) {
  Engine engine(devices);
  devices.nodes[NodeId{}].optimised_sl2vl = true;
  devices.nodes[NodeId{}].latency = 450ms;
  engine.submit({Lid{1}, Attribute::sl2vl, 1U << 17 | 1, Method::set},
                [&](const Reply& reply) { ++outcomes[reply.outcome]; });
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 1);
  EXPECT_EQ(engine.counts().sent, 1);
}

TEST_F(EngineTest, AnErrorStatusIsFinal) {
  Engine engine(devices);
  devices.ports[hosts[0]].operational_vls = 1;
  ask(engine, hosts[0]);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::refused], 1);
  EXPECT_EQ(engine.counts().sent, 1);
}

TEST_F(EngineTest, RepliesThatWaitedThroughOurOwnPauseAreNotLate) {
  Engine engine(devices, {.max_rate = 0});
  engine.submit({Lid{1}, Attribute::node_info}, [&](const Reply&) { devices.time += 10s; });
  ask_all(engine, 1);
  engine.run();
  EXPECT_EQ(engine.counts().timeouts, 0);
}

TEST_F(EngineTest, CancellingSkipsWhatIsNotSentUntilResumed) {
  Engine engine(devices);
  engine.submit({Lid{1}, Attribute::node_info}, [&](const Reply&) { engine.cancel(); });
  ask(engine, hosts[0], 100);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::skipped], 99);
  EXPECT_EQ(devices.node_of(hosts[0]).outstanding, 0);
  engine.resume();
  ask(engine, hosts[0]);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 2);
}

TEST_F(EngineTest, AReadOnlyEngineSendsNoSet) {
  Engine engine(devices, {}, true);
  ask(engine, hosts[0], 1, Method::set);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::skipped], 1);
  EXPECT_TRUE(devices.seen.empty());
}

TEST_F(EngineTest, SendsEachPortItsOwnKey) {
  Engine engine(devices);
  devices.node_of(hosts[0]).m_key = 11;
  devices.node_of(hosts[1]).m_key = 22;
  devices.node_of(hosts[2]).m_key = 33;
  engine.set_keys({Key{22}, {{devices.fabric[hosts[0]].guid, Key{11}}}});
  engine.set_fabric(devices.fabric);
  for (int i = 0; i < 3; ++i) ask(engine, hosts[i], 1, Method::set);
  engine.run();
  EXPECT_EQ(outcomes[Outcome::ok], 2);
  EXPECT_EQ(outcomes[Outcome::no_reply], 1);
}

TEST_F(EngineTest, NeverSendsToAnUnsetOrMulticastLid) {
  Engine engine(devices);
  for (const Lid lid : {Lid{0}, Lid{0xc000}, Lid{0xffff}}) {
    engine.submit({lid, Attribute::node_info}, [&](const Reply& reply) { ++outcomes[reply.outcome]; });
  }
  engine.run();
  EXPECT_EQ(outcomes[Outcome::no_reply], 3);
  EXPECT_TRUE(devices.seen.empty());
}

}  // namespace
}  // namespace ibshare::mad
