#include <gtest/gtest.h>

#include "tests/lab/bench.hpp"
#include "tests/lab/scenarios.hpp"

namespace ibshare::lab {
namespace {

using namespace std::chrono_literals;

std::vector<Gbps> unmanaged_rates(std::string_view path, SwitchKind switches) {
  Scenario scenario = brief_scenario(path, 6ms);
  scenario.hardware.switches = switches;
  return final_rates(scenario, Control::none);
}

// The end of the last period in which a tenant is more than 6 Gb/s from its share.
Duration settling_time(const Scenario& incast, const Outcome& outcome) {
  Duration settled{};
  for (std::size_t i = 0; i < outcome.series[0].gbps.size(); ++i) {
    const bool off =
        std::abs(outcome.series[0].gbps[i] - 75) > 6 || std::abs(outcome.series[1].gbps[i] - 25) > 6;
    if (off) settled = incast.period * (i + 1);
  }
  return settled;
}

TEST(Fbicm, SparesTheBystanderAndKeepsTheHotLinkFull) {
  const std::vector<Gbps> rates = unmanaged_rates("tests/scenarios/victim.yaml", SwitchKind::fbicm);
  EXPECT_GE(rates[0], 90);
  EXPECT_GE(rates[1] + rates[2], 95);
}

TEST(Fbicm, AHotSpotLeavesUniformTrafficAlone) {
  Scenario scenario = brief_scenario("lab/scenarios/hot-spot.yaml", 2ms);
  const Gbps beside_hot_spot = final_rates(scenario, Control::none)[0];
  Scenario without_queues = scenario;
  without_queues.hardware.congested_flow_queues = 0;
  scenario.flows.resize(1);
  const Gbps alone = final_rates(scenario, Control::none)[0];
  EXPECT_GE(beside_hot_spot, 0.9 * alone);
  EXPECT_LT(final_rates(without_queues, Control::none)[0], 0.5 * alone);
}

TEST(Telemetry, SparesTheBystander) {
  const std::vector<Gbps> rates = unmanaged_rates("tests/scenarios/victim.yaml", SwitchKind::telemetry);
  EXPECT_GE(rates[0], 90);
  EXPECT_THAT(std::vector({rates[1], rates[2]}), near({50, 50}, 2.5));
}

TEST(Telemetry, GivesWeightedShares) {
  const std::vector<Gbps> rates = unmanaged_rates("tests/scenarios/weights-cc.yaml", SwitchKind::telemetry);
  const std::vector<Gbps> shares{400.0 / 7, 200.0 / 7, 100.0 / 7};
  for (std::size_t i = 0; i < shares.size(); ++i) EXPECT_NEAR(rates[i], shares[i], 0.05 * shares[i]);
}

TEST(Telemetry, BeatsThresholdPauseInAnIncast) {
  Scenario incast = or_throw(read_scenario(testing::source_path("lab/scenarios/incast.yaml")));
  for (incast.seed = 1; incast.seed <= 5; ++incast.seed) {
    incast.hardware.switches = SwitchKind::telemetry;
    const Outcome smooth = or_throw(run_scenario(incast, {Control::none}));
    incast.hardware.switches = SwitchKind::pause;
    const Outcome pause = or_throw(run_scenario(incast, {Control::none}));
    EXPECT_TRUE(smooth.passed());
    EXPECT_EQ(smooth.totals.dropped, 0);
    EXPECT_LT(smooth.peak_buffer_bytes, pause.peak_buffer_bytes);
    EXPECT_LT(settling_time(incast, smooth), settling_time(incast, pause)) << "seed " << incast.seed;
    // With room for another packet, credits never had to step in: hop-by-hop control alone kept it lossless.
    EXPECT_LT(pause.peak_buffer_bytes + 2 * max_mtu_bytes, incast.hardware.buffer_bytes);
  }
}

}  // namespace
}  // namespace ibshare::lab
