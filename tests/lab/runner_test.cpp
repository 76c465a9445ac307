#include <gtest/gtest.h>

#include "formats/forwarding_tables.hpp"
#include "policy/reader.hpp"
#include "tests/lab/bench.hpp"
#include "tests/lab/scenarios.hpp"
#include "tests/support/scratch.hpp"

namespace ibshare::lab {
namespace {

using namespace std::chrono_literals;

const std::string two_tenants = R"(period: 2ms
duration: 8ms
policy:
  version: 1
  tenants:
    a: {weight: 3, members: ["l01", "r01"]}
    b: {weight: 1, members: ["l[02-03]", "r[02-03]"]}
flows:
  - {tenant: b, from: "l[02-03]", to: "r[02-03]"}
)";
const std::string both_busy = two_tenants + "  - {tenant: a, from: l01, to: r01}\n";

TEST(Run, UnmanagedGivesTheFiguresThatTheScenariosState) {
  EXPECT_THAT(final_rates(brief_scenario("tests/scenarios/victim.yaml", 4ms), Control::none),
              near({16.7, 2 * 16.7, 2 * 33.3}, 0.2));
  EXPECT_THAT(final_rates(brief_scenario("tests/scenarios/weights-lanes.yaml", 4ms), Control::none),
              near({8.3, 25, 66.7}, 0.2));
}

TEST(Run, ASeedGivesOneRun) {
  Scenario scenario = or_throw(dumbbell_scenario(both_busy + "hardware: {lanes: 1}"));
  const std::vector<Gbps> first = final_rates(scenario, Control::ibshare);
  EXPECT_EQ(final_rates(scenario, Control::ibshare), first);
  ++scenario.seed;
  EXPECT_NE(final_rates(scenario, Control::ibshare), first);
}

TEST(Run, ALongWaitForCreditsIsNoDeadlock) {
  const Scenario scenario = or_throw(dumbbell_scenario(R"(duration: 20ms
period: 1ms
hardware: {slow_receivers: [{hosts: r01, rate: 0.1 Gb/s}]}
flows: [{name: x, from: "l[01-32]", to: r01}]
)"));
  const Outcome outcome = or_throw(run_scenario(scenario, {Control::none}));
  EXPECT_NEAR(outcome.series.at(0).gbps.back(), 0.1, 0.04);
  EXPECT_FALSE(outcome.deadlocked);
}

TEST(Run, JudgesWindowsThatCutThroughPeriods) {
  const Scenario scenario = or_throw(dumbbell_scenario(R"(duration: 20ms
flows: [{name: x, from: l01, to: r01, rate: 40 Gb/s, stop: 2ms}]
expect: [{window: [1ms, 3ms], gbps: {x: [19.8, 20.2]}, total: [30, 40]}]
)"));
  const Outcome outcome = or_throw(run_scenario(scenario, {Control::none}));
  EXPECT_TRUE(outcome.verdicts.at(0).passed);
  EXPECT_FALSE(outcome.verdicts.at(1).passed);
  EXPECT_FALSE(outcome.passed());
  EXPECT_FALSE(run_scenario(scenario)) << "there is no policy";
}

TEST(Run, ReservationLendsNothing) {
  EXPECT_THAT(final_rates(or_throw(dumbbell_scenario(two_tenants)), Control::reservation), near({25}, 0.1));
  EXPECT_THAT(final_rates(or_throw(dumbbell_scenario(both_busy)), Control::reservation), near({25, 75}, 0.1));
}

TEST(Run, AStaticTableNeedsLanes) {
  Scenario scenario = or_throw(dumbbell_scenario(both_busy));
  EXPECT_THAT(final_rates(scenario, Control::static_table), near({25, 75}, 0.2));
  scenario.hardware.lanes = 1;
  EXPECT_THAT(final_rates(scenario, Control::static_table), near({66.7, 33.3}, 0.2));
}

TEST(Run, ADeviceWithoutCcGetsNoCcSet) {
  const Scenario scenario = or_throw(dumbbell_scenario(both_busy + "hardware: {without_cc: l02}"));
  const Outcome outcome = or_throw(run_scenario(scenario));
  const auto cc_sets = [&](std::string_view host) {
    const MadFilter filter{.mad_class = MadClass::congestion,
                           .method = MadMethod::set,
                           .device = scenario.fabric[testing::port_of(scenario.fabric, host)].node};
    std::uint64_t sets = outcome.setup_mads.count(filter);
    for (const MadCounts& step : outcome.mads) sets += step.count(filter);
    return sets;
  };
  EXPECT_EQ(cc_sets("l02"), 0);
  EXPECT_GT(cc_sets("l03"), 0);
}

TEST(Run, SharesHoldThroughManagementFaults) {
  const Scenario scenario = or_throw(dumbbell_scenario(both_busy + R"(
hardware: {cc: false, m_key: 0x1234, optimized_sl2vl: false}
faults: {mad_loss: 5%, latency: 10us, dead: sw-r, stuck_wait: l02/1, clear_counters_at: [3ms]}
)"));
  EXPECT_THAT(final_rates(scenario, Control::ibshare), near({25, 75}, 0.5));
}

// Of each name, in the last period.
std::vector<Gbps> after_events(const std::string& events, Control control = Control::ibshare,
                               const std::string& flows = "") {
  return final_rates(
      or_throw(dumbbell_scenario(both_busy + flows + "hardware: {cc: false}\nevents: " + events)), control);
}

TEST(Events, AnAddedTenantGetsItsShareUntilItIsRemoved) {
  const std::string add = "{at: 2ms, add_tenant: {name: c, members: [l04, r04], weight: 4}}";
  const std::string flow = "  - {tenant: c, from: l04, to: r04, start: 2ms}\n";
  for (const Control control : {Control::ibshare, Control::static_table, Control::reservation})
    EXPECT_THAT(after_events("[" + add + "]", control, flow), near({12.5, 37.5, 50}, 0.5))
        << to_string(control);
  EXPECT_THAT(after_events("[" + add + ", {at: 4ms, remove_tenant: c}]", Control::reservation),
              near({25, 75}, 0.5));
}

TEST(Events, ANewPolicyHoldsAlsoAfterARestart) {
  EXPECT_THAT(after_events(R"([{at: 4ms, restart: ibshared},
    {at: 2ms, apply: {tenants: {a: {members: [l01, r01]}, b: {weight: 4, members: ["l[02-03]", "r[02-03]"]}}}}])"),
              near({80, 20}, 0.5));
}

TEST(Events, APulledCableStopsItsFlow) {
  EXPECT_THAT(after_events("[{at: 2ms, unlink: l01/1}]"), near({100, 0}, 0.5));
}

TEST(Events, OneThatIsRefusedIsReportedAndTheRunGoesOn) {
  const Outcome outcome = or_throw(run_scenario(or_throw(dumbbell_scenario(both_busy + R"(events:
  - {at: 2ms, add_tenant: {name: hog, members: [l04, r04], min: 200 Gb/s}}
  - {at: 2ms, add_tenant: {name: job, members: [l04, r04]}}
)"))));
  EXPECT_EQ(outcome.events.at(0).fate, Fate::refused);
  EXPECT_THAT(outcome.warnings.at(0).text(), ::testing::HasSubstr("add_tenant hog was refused"));
  EXPECT_EQ(outcome.events.at(1).fate, Fate::done);
}

TEST(ScenarioReader, PairsHosts) {
  const Scenario scenario = or_throw(dumbbell_scenario(R"(flows:
  - {from: "l[01-03]", to: "r[04-06]"}
  - {from: "l[01-04]", to: r01}
  - {from: "l[01-03]", to: "l[01-03]", pattern: all-to-all}
)"));
  EXPECT_EQ(scenario.flows[0].pairs.at(2).to, testing::port_of(scenario.fabric, "r06"));
  EXPECT_EQ(scenario.flows[1].pairs.size(), 4);
  EXPECT_EQ(scenario.flows[2].pairs.size(), 6);
}

TEST(ScenarioReader, TakesTheFabricsOwnRoutes) {
  const std::string text =
      "topology: two-spines.topo\nperiod: 1ms\nduration: 2ms\nflows: [{from: 'a0[1-2]', to: 'b0[1-2]'}]\n";
  const auto path = testing::source_path("tests/scenarios/inline.yaml");
  const Scenario spread = or_throw(parse_scenario(text, path));
  EXPECT_THAT(final_rates(spread, Control::none), near({64}, 0.5));

  // The second flow takes the first one's way up.
  const Fabric& fabric = spread.fabric;
  const auto [first, second] = std::pair(spread.flows[0].pairs[0], spread.flows[0].pairs[1]);
  Routes routes = spread.routes;
  std::vector<std::uint8_t>& table = routes.tables[fabric[fabric[first.from].peer].node];
  table[raw(fabric[second.to].lid)] = table[raw(fabric[first.to].lid)];
  const testing::Scratch scratch;
  const std::string file = scratch / "own.lfts";
  ASSERT_TRUE(formats::write_file_atomically(file, formats::format_forwarding_tables(fabric, routes)));
  EXPECT_THAT(final_rates(or_throw(parse_scenario(text + "routes: " + file, path)), Control::none),
              near({32}, 0.5));
}

TEST(ScenarioReader, KeepsAnInlinePolicyAsAFile) {
  const policy::Policy copy =
      or_throw(policy::parse_policy(or_throw(dumbbell_scenario(two_tenants)).policy_text, "copy"));
  EXPECT_EQ(copy.tenants[TenantId{1}].weight, 3);
  EXPECT_EQ(copy.tenants[TenantId{2}].members.at(1).text, "r[02-03]");
}

TEST(ScenarioReader, SaysWhereAndWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"hardware: {lanes: 3}", "1, 2, 4 or 8"},
      {"hardware: {lane: 4}", "lanes"},
      {"hardware: {without_cc: nobody}", "no node is named"},
      {"faults: {stuck_wait: sw-l/99}", "stuck_wait"},
      {"events: [{at: 9s, unlink: l01/1}]", "past the end"},
      {"events: [{at: 1ms}]", "one thing"},
      {"events: [{at: 1ms, unlink: sw-l/99}]", "99"},
      {"events: [{at: 1ms, restart: ibshared}]", "no policy"},
      {"period: 0", "period"},
      {"duration: 1ms", "period"},
      {"flows: [{from: l01, to: x01}]", "no host"},
      {"flows: [{from: l01, to: l01}]", "itself"},
      {"flows: [{from: 'l[01-02]', to: 'r[01-03]'}]", "cannot be paired"},
      {"flows: [{from: l01, to: r01, on: 1ms}]", "go together"},
      {"flows: [{from: l01, to: r01, start: 2ms, stop: 1ms}]", "before it starts"},
      {"flows: [{from: l01, to: r01, mtu: 9000}]", "4096"},
      {"expect: [{window: [0, 9s], total: [0, 1]}]", "past the end"},
      {"expect: [{window: [0, 1ms], gbps: {x: [0, 1]}}]", "no flow"}};
  for (const auto& [text, words] : cases) {
    const Result<Scenario> scenario = dumbbell_scenario(text);
    ASSERT_FALSE(scenario) << text;
    EXPECT_EQ(scenario.error().where.line, 2) << text;
    EXPECT_THAT(scenario.error().text(), ::testing::HasSubstr(words));
  }
}

}  // namespace
}  // namespace ibshare::lab
