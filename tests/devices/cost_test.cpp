// What the whole loop costs in MADs and periods on 648 hosts. Time is virtual, so these repeat exactly.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "apply/writer.hpp"
#include "collect/collector.hpp"
#include "control/controller.hpp"
#include "discover/probe.hpp"
#include "routing/fat_tree.hpp"
#include "tests/devices/lab_fabric.hpp"
#include "tests/support/policies.hpp"

namespace ibshare {
namespace {

using namespace std::chrono_literals;

Subnet two_level_tree() {
  Subnet subnet{*routing::fat_tree({2, 36})};
  subnet.routes = balanced_shortest_paths(subnet.fabric);
  return subnet;
}

struct Loop {
  explicit Loop(int lanes) : lab(subnet, {.lanes = lanes}, {.optimized_sl2vl = false}) {
    subnet.survey.capabilities = survey.capabilities;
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
  Survey survey = discover::Prober(engine).probe(subnet.fabric);
  apply::Writer writer{engine};
  collect::Collector collector{engine};
};

TEST(Cost, NewWeightsAreOneSetAPortAndATenantThatComesOrGoesTouchesOnlyItsOwnLinks) {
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

  EXPECT_EQ(apply("{a: {weight: 3" + others + "}", third.sls).sls, second.sls);
  const lab::MadCounts removal = loop.take_counts();
  EXPECT_EQ(removal.count({lab::MadClass::subnet, lab::MadMethod::set, 0x17}), 2 + 2 * 37);
  EXPECT_EQ(removal.count({lab::MadClass::subnet}), 4 + 2 + 2 * 37);
}

TEST(Cost, ANewHotLinkIsCorrectedWithinThreePeriods) {
  constexpr Duration period = 5ms;
  // Hosts take turns in four sweeps, so each phase of that is tried.
  for (int phase = 0; phase < 4; ++phase) {
    Loop loop(1);
    const testing::Planned planned(
        loop.subnet,
        "{a: {weight: 4, members: [node020, node600]}, b: {members: [node041, node062, node600]}}");
    control::Controller controller(planned.shared());
    const auto step = [&](Duration wait) {
      loop.lab.transport.wait_until(loop.lab.transport.now() + wait);
      controller.step(loop.collector.sweep(controller.watch_list()));
      return loop.writer.sync(*controller.settings()).sets;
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

// Notes what is on the wire between the engine and the lab's devices.
struct Wiretap final : mad::Transport {
  explicit Wiretap(mad::Transport& to) : inner(to) {}

  bool send(const mad::Packet& packet) override {
    most_at_one_device = std::max(most_at_one_device, ++outstanding[packet.lid]);
    sent_at.push_back(now());
    return inner.send(packet);
  }
  std::optional<mad::Packet> receive(TimePoint deadline) override {
    auto packet = inner.receive(deadline);
    if (packet) --outstanding[packet->lid];
    return packet;
  }
  [[nodiscard]] TimePoint now() const override { return inner.now(); }

  [[nodiscard]] std::ptrdiff_t most_sent_within(Duration span) const {
    std::ptrdiff_t most = 0;
    for (auto first = sent_at.begin(); first != sent_at.end(); ++first) {
      most = std::max(most, std::lower_bound(first, sent_at.end(), *first + span) - first);
    }
    return most;
  }

  mad::Transport& inner;
  std::map<Lid, int> outstanding;
  int most_at_one_device = 0;
  std::vector<TimePoint> sent_at;
};

class SlowAgents : public ::testing::TestWithParam<int> {
 protected:
  SlowAgents() { loop.lab.agents.faults().latency = latency; }

  Duration latency = std::chrono::microseconds(GetParam());
  Loop loop{4};
};

TEST_P(SlowAgents, GetNoMoreThanTheCapsAllow) {
  Wiretap tap(loop.lab.transport);
  mad::Engine engine(tap, {.per_device = 2, .max_rate = 5000});
  EXPECT_EQ(discover::Prober(engine).probe(loop.subnet.fabric), loop.survey);
  EXPECT_LE(tap.most_at_one_device, 2);
  // Up to 5 ms of unused time may be caught up.
  EXPECT_LE(tap.most_sent_within(100ms), 526);
  EXPECT_GE(tap.most_sent_within(100ms), 500);

  Wiretap unpaced(loop.lab.transport);
  mad::Engine hasty(unpaced, {.window = 128, .per_device = 2, .max_rate = 0});
  discover::Prober(hasty).probe(loop.subnet.fabric);
  EXPECT_EQ(unpaced.most_at_one_device, 2);
}

TEST_P(SlowAgents, WorkInParallelAndADeadSwitchCostsOneSweepOneTimeout) {
  loop.sweep_time();
  const Duration healthy = loop.sweep_time();
  EXPECT_LE(healthy, 6 * latency) << "one MAD at a time would take 230 times the latency";
  loop.lab.agents.faults().dead.insert(loop.subnet.fabric.switches().front());
  EXPECT_LE(loop.sweep_time(), mad::Pace().timeout + healthy);
  for (int i = 0; i < 6; ++i) EXPECT_LE(loop.sweep_time(), healthy);
}

TEST_P(SlowAgents, OneSwitchFarSlowerThanTheRestLeavesTheSweepInsideItsPeriod) {
  const Fabric& fabric = loop.subnet.fabric;
  const std::vector<NodeId> switches = fabric.switches();
  WatchList watch;
  for (const NodeId node : {switches.front(), switches.back()}) {
    for (unsigned number = 1; number <= 36; ++number) watch.ports.push_back(fabric.port(node, number));
  }
  loop.sweep_time(watch);
  loop.lab.agents.faults().slow[switches.front()] = 40ms;
  const TimePoint start = loop.lab.transport.now();
  const Sweep sweep = loop.collector.sweep(watch);
  EXPECT_LT(sweep.at - start, 500ms) << "all its ports would take 3 s";
  const auto of_other = [&](const PortSample& sample) { return fabric[sample.port].node == switches.back(); };
  EXPECT_EQ(std::ranges::count_if(sweep.ports, of_other), 36);
  EXPECT_TRUE(std::ranges::none_of(sweep.ports, &PortSample::unanswered));
}

INSTANTIATE_TEST_SUITE_P(Microseconds, SlowAgents, ::testing::Values(200, 2000));

}  // namespace
}  // namespace ibshare
