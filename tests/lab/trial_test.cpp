#include "lab/runner/trial.hpp"

#include <gmock/gmock.h>

#include "tests/lab/bench.hpp"
#include "tests/lab/scenarios.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::lab {
namespace {

using ::testing::ElementsAre;
using testing::Planned;

// Of the tenants that send, in the policy's order.
std::vector<Gbps> asked_of(const Planned& planned, const Workload& workload) {
  Ways ways(planned.subnet.fabric, planned.subnet.routes, planned.subnet.survey.adaptive);
  std::vector<Gbps> rates = asked_rates(workload, planned, ways);
  std::erase(rates, 0);
  return rates;
}

Stream stream_of(const Planned& planned, const std::string& tenant, const char* from, const char* to) {
  return {planned.id(tenant), {planned.port(from), planned.port(to)}};
}

TEST(Traffic, EachPatternHasItsReceivers) {
  const PortId a{1}, b{2}, c{3}, d{4};
  const std::vector members{a, b, c, d};
  EXPECT_THAT(receivers_of(Pattern::ring, members, 3), ElementsAre(a));
  EXPECT_THAT(receivers_of(Pattern::incast, members, 2), ElementsAre(a));
  EXPECT_THAT(receivers_of(Pattern::incast, members, 0), ElementsAre());
  EXPECT_THAT(receivers_of(Pattern::all_to_all, members, 1), ElementsAre(a, c, d));
  EXPECT_THAT(receivers_of(Pattern::all_to_all, members, 2, 2), ElementsAre(a, d));
  for (const Pattern pattern : patterns) EXPECT_THAT(receivers_of(pattern, std::vector{a}, 0), ElementsAre());
}

TEST(Workload, RunsAmongOwnPortsOrToThoseServed) {
  const Planned planned(testing::dumbbell(3), R"({
    account: {tenants: {job: {members: ["l0[1-3]"]}}}, store: {members: [r01], serves: ["l0[1-2]"]}})");
  const auto flows = [&](Pattern pattern) {
    std::map<std::string, int> counts;
    for (const Stream& stream : draw_workload(planned, pattern, 1)) {
      ++counts[planned.policy.tenants[stream.tenant].name];
      const PortId server = pattern == Pattern::incast ? stream.pair.to : stream.pair.from;
      EXPECT_EQ(server == planned.port("r01"), stream.tenant == planned.id("store"));
    }
    return counts;
  };
  using Counts = std::map<std::string, int>;
  EXPECT_EQ(flows(Pattern::ring), (Counts{{"account/job", 3}, {"default", 2}, {"store", 1}}));
  EXPECT_EQ(flows(Pattern::all_to_all), (Counts{{"account/job", 6}, {"default", 2}, {"store", 2}}));
  EXPECT_EQ(flows(Pattern::incast), (Counts{{"account/job", 2}, {"default", 1}, {"store", 2}}));
}

TEST(Workload, IsAskedWhatWeightsGuaranteesAndCapsGive) {
  const auto asked = [](const std::string& keys) {
    const Planned planned(testing::dumbbell(3),
                          "{a: {members: ['?01', '?02'], " + keys + "}, b: {members: '?03'}}");
    return asked_of(planned, {stream_of(planned, "a", "l01", "r01"), stream_of(planned, "a", "l02", "r02"),
                              stream_of(planned, "b", "l03", "r03")});
  };
  EXPECT_THAT(asked("weight: 3"), near({75, 25}, 0.01));
  EXPECT_THAT(asked("min: 60%"), near({60, 40}, 0.01));
  EXPECT_THAT(asked("max: 30 Gb/s"), near({30, 70}, 0.01));
  EXPECT_THAT(asked("max_per_port: 10 Gb/s"), near({20, 80}, 0.01));
}

TEST(Workload, AdaptiveRoutingSteersAroundANarrowWay) {
  testing::FabricBuilder builder;
  const NodeId left = builder.add_switch("left");
  const NodeId right = builder.add_switch("right");
  for (const int cables_down : {1, 2}) {
    const NodeId spine = builder.add_switch("spine");
    for (int i = 0; i < 2; ++i) builder.link(left, spine);
    for (int i = 0; i < cables_down; ++i) builder.link(spine, right);
  }
  Workload workload;
  for (int i = 0; i < 4; ++i)
    workload.push_back({{}, {builder.add_host("l", left), builder.add_host("r", right)}});
  Subnet subnet = builder.subnet();
  subnet.survey.adaptive = true;
  // Divided evenly, half would take the single cable, and all together get 200.
  EXPECT_THAT(asked_of(Planned(subnet, "{}"), workload), near({300}, 3));
}

TEST(Workload, OverTheBudgetOnlyTheContendedPartIsTaken) {
  const Planned planned(testing::dumbbell(6), "{a: {members: '?0[1-3]'}, b: {members: '?0[4-6]'}}");
  const Fabric& fabric = planned.subnet.fabric;
  const Workload workload{stream_of(planned, "a", "l01", "r01"), stream_of(planned, "a", "l02", "l03"),
                          stream_of(planned, "b", "l04", "r04"), stream_of(planned, "b", "r05", "r04")};
  Ways ways(fabric, planned.subnet.routes, false);
  EXPECT_EQ(contended_part(workload, fabric, ways, 1000).streams.size(), 4);
  const Part part = contended_part(workload, fabric, ways, 1);
  EXPECT_EQ(part.contended, 1);
  EXPECT_TRUE(part.divided);
  ASSERT_THAT(part.links, ElementsAre(fabric.port(fabric.switches()[0], 1)));
  ASSERT_EQ(part.streams.size(), 2);
  EXPECT_EQ(part.streams[1].pair.from, planned.port("l04"));

  Routes broken = planned.subnet.routes;
  broken.tables[fabric.switches()[1]][raw(fabric[planned.port("r04")].lid)] = no_route;
  Ways broken_ways(fabric, broken, false);
  const Part rest = contended_part(workload, fabric, broken_ways, 1000);
  EXPECT_EQ(rest.unrouted, 2);
  EXPECT_EQ(rest.streams.size(), 2);
  EXPECT_FALSE(rest.divided);
}

TEST(Trial, StorageKeepsItsSlWhenJobsDoNot) {
  const std::string tenants =
      "{store: {weight: 3, members: r01, serves: l01}, job: {members: [r01, 'l0[2-4]']}}";
  const Planned planned(testing::dumbbell(4, 4, false), tenants);
  const Trial trial = or_throw(
      run_trial(scenario_of(planned, "tenants: " + tenants), planned, Pattern::incast, {.on_sl0 = true}));
  const auto store = std::ranges::find(trial.tenants, planned.id("store"), &Trial::Rates::tenant);
  EXPECT_NEAR(store->managed, store->asked, 3);
  EXPECT_LT(store->unmanaged, store->asked / 2);
}

TEST(Trial, ComparesAnIncastToASharedServer) {
  const std::string tenants =
      "{a: {weight: 3, members: [r02, r01]}, b: {members: ['r0[3-5]', r01]}, c: {members: 'l*'}}";
  const Planned planned(testing::dumbbell(5, 4, false), tenants);
  const Trial trial =
      or_throw(run_trial(scenario_of(planned, "tenants: " + tenants), planned, Pattern::incast, {}));
  const auto column = [&](Gbps Trial::Rates::*run) {
    std::vector<Gbps> rates;
    rates.reserve(trial.tenants.size());
    for (const Trial::Rates& tenant : trial.tenants) rates.push_back(tenant.*run);
    return rates;
  };
  EXPECT_THAT(column(&Trial::Rates::asked), near({75, 25, 100}, 0.01));
  EXPECT_THAT(column(&Trial::Rates::managed), near({75, 25, 100}, 0.5));
  EXPECT_THAT(column(&Trial::Rates::unmanaged), near({25, 75, 100}, 0.5));
  EXPECT_NEAR(trial.misplaced(&Trial::Rates::unmanaged), 0.25, 0.005);
}

}  // namespace
}  // namespace ibshare::lab
