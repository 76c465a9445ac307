// What the whole loop costs in MADs and periods on 648 hosts. Time is virtual, so these repeat exactly.
#include <gtest/gtest.h>

#include <algorithm>

#include "apply/writer.hpp"
#include "collect/collector.hpp"
#include "control/controller.hpp"
#include "plan/fat_tree.hpp"
#include "tests/devices/lab_fabric.hpp"
#include "tests/support/policies.hpp"

namespace ibshare {
namespace {

using namespace std::chrono_literals;

Subnet two_level_tree() {
  Subnet subnet{*plan::fat_tree({2, 36})};
  subnet.routes = balanced_shortest_paths(subnet.fabric);
  return subnet;
}

struct Loop {
  explicit Loop(int lanes) : lab(subnet, {.lanes = lanes}, {.optimized_sl2vl = false}) {
    subnet.capabilities = survey.capabilities;
    writer.set_fabric(subnet.fabric, survey);
    collector.set_fabric(subnet.fabric);
  }

  lab::MadCounts take_counts() { return std::exchange(lab.agents.counts(), {}); }
  Duration sweep_time(const WatchList& watch = {}) {
    const TimePoint start = lab.transport.now() + 500ms;
    lab.transport.wait_until(start);
    return collector.sweep(watch).at - start;
  }

  Subnet subnet = two_level_tree();
  testing::LabFabric lab;
  mad::Engine engine{lab.transport, {.max_rate = 0}};
  apply::Survey survey = apply::Prober(engine).probe(subnet.fabric);
  apply::Writer writer{engine};
  collect::Collector collector{engine};
};

TEST(Cost, NewWeightsAreOneSetAPortAndANewTenantTouchesOnlyItsOwnLinks) {
  Loop loop(8);
  const auto apply = [&](const std::string& tenants, const plan::SlAssignment& sls) {
    const testing::Planned planned(loop.subnet, tenants, sls);
    loop.take_counts();
    EXPECT_TRUE(loop.writer.sync(planned.plan.settings).in_sync());
    return planned.plan;
  };
  const std::string others = R"(, members: ["node*"]}, b: {members: ["node*"]})";
  const plan::Plan first = apply("{a: {weight: 1" + others + "}", {});
  const plan::Plan second = apply("{a: {weight: 3" + others + "}", first.sls);
  EXPECT_EQ(loop.take_counts().count({lab::MadClass::subnet}), 2592);

  // Two hosts on one leaf: their two ports, and the leaf's two towards them.
  const plan::Plan third =
      apply("{a: {weight: 3" + others + R"(, c: {members: ["node[001-002]"]}})", second.sls);
  const lab::MadCounts counts = loop.take_counts();
  EXPECT_EQ(counts.count({lab::MadClass::subnet, lab::MadMethod::set, 0x17}), 2 + 2 * 37);
  EXPECT_EQ(counts.count({lab::MadClass::subnet}), 4 + 2 + 2 * 37);
}

TEST(Cost, ANewHotLinkIsCorrectedWithinThreePeriods) {
  constexpr Duration period = 5ms;
  // Hosts take turns in four sweeps, so each phase of that is tried.
  for (int phase = 0; phase < 4; ++phase) {
    Loop loop(1);
    const testing::Planned planned(
        loop.subnet,
        "{a: {weight: 4, members: [node020, node600]}, b: {members: [node041, node062, node600]}}");
    control::Controller controller({planned.subnet, planned.policy, planned.members, planned.plan});
    const auto step = [&](Duration wait) {
      loop.lab.transport.wait_until(loop.lab.transport.now() + wait);
      controller.step(loop.collector.sweep(controller.watch_list()));
      return loop.writer.sync(controller.settings()).sets;
    };
    for (int i = 0; i < 8 + phase; ++i) step(period);
    for (const auto& [host, tenant] : {std::pair("node020", "a"), {"node041", "b"}, {"node062", "b"}}) {
      loop.lab.packets.add_flow({.from = planned.port(host),
                                 .to = planned.port("node600"),
                                 .sl = planned.plan.tenants[planned.id(tenant)].sl,
                                 .start = loop.lab.packets.now()});
    }
    int periods = 1;
    while (step(period) == 0 && periods < 10) ++periods;
    EXPECT_LE(periods, 3) << "phase " << phase;
    RecordProperty("periods_in_phase_" + std::to_string(phase), periods);
  }
}

TEST(Cost, SlowAgentsWorkInParallelAndADeadSwitchDelaysOneSweep) {
  Loop loop(4);
  loop.lab.agents.faults().latency = 2ms;
  loop.sweep_time();
  const Duration healthy = loop.sweep_time();
  EXPECT_LE(healthy, 12ms) << "one MAD at a time would take 460 ms";
  loop.lab.agents.faults().dead.insert(loop.subnet.fabric.switches().front());
  EXPECT_LE(loop.sweep_time(), 4 * mad::EngineOptions().timeout + healthy);
  for (int i = 0; i < 4; ++i) EXPECT_LE(loop.sweep_time(), healthy);
}

}  // namespace
}  // namespace ibshare
