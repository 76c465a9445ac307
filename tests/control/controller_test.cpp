#include "control/controller.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "control/caps.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::control {
namespace {

using namespace std::chrono_literals;

// Gold has one sender and bronze two, on one lane across the trunk.
class ControllerTest : public ::testing::Test {
 protected:
  [[nodiscard]] PortSample sample(const std::string& node, Gbps xmit, Gbps rcv) const {
    const auto bytes = [](Gbps rate) { return static_cast<std::uint64_t>(rate * 1e9 / 8 / 2); };
    return {planned.port(node), 500ms, bytes(xmit), bytes(xmit) / 4122, bytes(rcv), 0};
  }

  [[nodiscard]] Sweep sweep_of(Gbps gold, Gbps bronze_each) const {
    return {.ports{sample("l01", gold, 0), sample("l02", bronze_each, 0), sample("l03", bronze_each, 0),
                   sample("r01", 0, gold), sample("r02", 0, bronze_each), sample("r03", 0, bronze_each),
                   sample("sw-l", gold + 2 * bronze_each, 0)}};
  }

  void step(Sweep sweep, int times = 1) {
    for (; times > 0; --times) {
      sweep.at = now += 500ms;
      controller.step(sweep);
    }
  }

  [[nodiscard]] double timer(const std::string& host) const {
    return controller.settings()->adapters[planned.port(host)]->by_sl[0].timer;
  }

  testing::Planned planned{
      testing::dumbbell(3, 1),
      R"({gold: {weight: 4, members: [l01, r01]}, bronze: {members: ["l[02-03]", "r[02-03]"]}})"};
  Controller controller{planned.shared()};
  TimePoint now;
};

TEST_F(ControllerTest, AnUncontendedFabricKeepsThePlan) {
  step(sweep_of(10, 10), 3);
  EXPECT_EQ(controller.settings()->adapters, planned.plan.settings.adapters);
  EXPECT_TRUE(controller.report()->roots.empty());
  EXPECT_NEAR(*controller.report()->tenants[planned.id("bronze")].gbps, 20, 1e-6);
}

TEST(SlCheck, EverySenderGetsItsTurnAndAStrayStaysNamed) {
  testing::FabricBuilder builder;
  const NodeId hub = builder.add_switch("hub", 250);
  for (int host = 0; host < 250; ++host) builder.add_host("h" + std::to_string(host), hub);
  const testing::Planned planned(builder.subnet(4, false), "{job: {members: '*'}}");
  const PortId stray = planned.subnet.fabric.host_ports().back();
  Controller controller(planned.shared());
  for (int period = 1; period <= 24; ++period) {
    Sweep sweep{.at = TimePoint(period * 500ms)};
    for (const PortId port : planned.subnet.fabric.host_ports()) {
      constexpr std::uint64_t bytes = 10'000'000;
      PortSample& sample = sweep.ports.emplace_back(PortSample{port, 500ms, bytes, {}, bytes, 0});
      if (!std::ranges::binary_search(controller.watch_list().by_sl, port)) continue;
      sample.xmit_bytes_by_sl.resize(sl_count);
      sample.xmit_bytes_by_sl[port == stray ? 0 : raw(planned.plan.sls.at("job"))] = bytes;
    }
    controller.step(sweep);
    EXPECT_LE(controller.watch_list().by_sl.size(), 129U);
    if (period <= 8) continue;
    EXPECT_EQ(controller.report()->tenants[planned.id("job")].wrong_sl, Sl{0});
  }
}

TEST_F(ControllerTest, TimersAreInverseToFairRates) {
  step(sweep_of(33, 33));
  ASSERT_EQ(controller.report()->roots.size(), 1U);
  EXPECT_EQ(controller.report()->roots[0].port, planned.port("sw-l"));
  EXPECT_NEAR(timer("l02") / timer("l01"), 8, 0.2);
}

TEST_F(ControllerTest, ASteadyFabricGetsNoNewSettings) {
  step(sweep_of(80, 10), 2);
  const Settings before = *controller.settings();
  step(sweep_of(79.8, 10.05), 20);
  EXPECT_EQ(controller.settings()->adapters, before.adapters);
  EXPECT_EQ(controller.settings()->switches, before.switches);
}

TEST_F(ControllerTest, ASenderThatWantsLittleIsNotWoundUp) {
  step(sweep_of(10, 45), 50);
  EXPECT_FALSE(controller.report()->senders[0].wants_more);
  EXPECT_NEAR(timer("l02") / timer("l01"), 8, 2);
}

TEST_F(ControllerTest, ASenderThatWasSlowedTooMuchIsNotTakenToWantLittle) {
  const std::string tenants =
      R"({gold: {members: [l01, r01]}, bronze: {weight: 4, members: "l0[2-3],r0[2-3]"}})";
  controller.adopt(testing::Planned(planned.subnet, tenants).shared());
  step(sweep_of(32, 34), 4);  // the timers have not reached the adapters yet
  Gbps gold = 0;
  for (int period = 0; period < 10; ++period) {
    gold = 100 / (1 + 2 * timer("l01") / timer("l02"));
    step(sweep_of(gold, 50 - gold / 2));
  }
  EXPECT_NEAR(gold, 20, 1);
}

TEST_F(ControllerTest, AnUnreadableCounterIsNotZeroDemand) {
  step(sweep_of(80, 10), 2);
  const Settings before = *controller.settings();
  Sweep blind = sweep_of(80, 10);
  blind.ports[0] = {.port = planned.port("l01"), .interval = 500ms, .stuck = true};
  step(blind, 20);
  EXPECT_EQ(controller.settings()->adapters, before.adapters);
  EXPECT_EQ(controller.report()->stuck_ports, std::vector{planned.port("l01")});

  const PortId switch_end = planned.subnet.fabric[planned.port("l01")].peer;
  EXPECT_EQ(std::ranges::count(controller.watch_list().ports, switch_end), 1);
  blind.ports.push_back(sample("l01", 0, 78));
  blind.ports.back().port = switch_end;
  step(blind);
  EXPECT_NEAR(*controller.report()->tenants[planned.id("gold")].gbps, 78, 1e-6);
}

TEST_F(ControllerTest, SettingsReturnToThePlanAfterContention) {
  step(sweep_of(80, 10), 2);
  EXPECT_NE(controller.settings()->adapters, planned.plan.settings.adapters);
  step(sweep_of(1, 1), 20);
  EXPECT_EQ(controller.settings()->adapters, planned.plan.settings.adapters);
  EXPECT_EQ(controller.settings()->switches, planned.plan.settings.switches);
}

TEST_F(ControllerTest, ASenderSeenOnTwoSlsGetsTwiceTheTimer) {
  const Fabric& fabric = planned.subnet.fabric;
  const Lid source = fabric[planned.port("l02")].lid;
  const Lid target = fabric[planned.port("r02")].lid;
  Sweep sweep = sweep_of(33, 33);
  sweep.logs.push_back({fabric[planned.port("sw-l")].node,
                        {planned.port("sw-l")},
                        {{source, target, Sl{2}}, {source, target, Sl{7}}}});
  step(sweep);
  EXPECT_NEAR(timer("l02") / timer("l03"), 2, 0.05);
  EXPECT_EQ(controller.report()->tenants[planned.id("bronze")].wrong_sl, Sl{7});
}

TEST_F(ControllerTest, AJobThatRestartsOnItsOwnSlIsForgivenAtOnce) {
  const Fabric& fabric = planned.subnet.fabric;
  for (const Sl sl : {Sl{0}, planned.plan.tenants[planned.id("bronze")].sl}) {
    Sweep sweep = sweep_of(80, 10);
    sweep.logs.push_back({.events{{fabric[planned.port("l02")].lid, fabric[planned.port("r02")].lid, sl}}});
    step(sweep);
  }
  EXPECT_EQ(timer("l02"), timer("l03"));
  EXPECT_EQ(controller.report()->tenants[planned.id("bronze")].wrong_sl, std::nullopt);
}

TEST_F(ControllerTest, ALogEntryThatMissesTheMarkingPortIsIgnored) {
  const Fabric& fabric = planned.subnet.fabric;
  Sweep sweep = sweep_of(80, 10);
  sweep.logs.push_back({fabric[planned.port("sw-l")].node,
                        {planned.port("sw-l")},
                        {{fabric[planned.port("l02")].lid, fabric[planned.port("l03")].lid, Sl{9}}}});
  step(sweep);
  EXPECT_EQ(controller.report()->tenants[planned.id("bronze")].wrong_sl, std::nullopt);
}

TEST(Caps, TheDelayFitsTheDeviceAndItsLimitersInOneStep) {
  for (const double gap : {0.0, 1.0}) {
    for (const double limiters : {1.0, 3.0}) {
      const double next = next_cap_delay(5, limiters * 100 / (5 + gap), 20, 100);
      EXPECT_DOUBLE_EQ(limiters * 100 / (next + gap), 20);
    }
  }
}

TEST(Caps, AnIdlePortFallsBackToTheSafeDelay) { EXPECT_DOUBLE_EQ(next_cap_delay(14, 0.1, 20, 100), 5); }

}  // namespace
}  // namespace ibshare::control
