// The whole daemon against rate limiters that are not what it takes them for.
#include <gtest/gtest.h>

#include "lab/runner/run.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::lab {
namespace {

struct LimitedRun {
  std::vector<Gbps> last_rates;
  bool disagreed = false;
  std::size_t limited_ports = 0;
};

LimitedRun run_with_limiters(const std::string& keys) {
  const std::string text = R"(
topology: slow-dumbbell.topo
hardware: {lanes: 1, cc: false, )" +
                           keys + R"(}
period: 5ms
duration: 80ms
policy:
  version: 1
  tenants:
    gold: {weight: 3, members: [l01, r01]}
    hog: {members: ["l[02-04]", "r[02-04]"]}
flows:
  - {tenant: gold, from: l01, to: r01}
  - {tenant: hog, from: "l[02-04]", to: "r[02-04]"}
)";
  LimitedRun run;
  const auto look = [&](const Step& step) {
    if (!step.status.report) return;
    run.disagreed = step.status.report->limiter_fault.has_value();
    run.limited_ports = step.status.report->limited_ports;
  };
  const Scenario scenario =
      parse_scenario(text, testing::source_path("tests/scenarios/limiters.yaml")).value();
  const Outcome outcome = run_scenario(scenario, {.observer = look}).value();
  for (const Series& series : outcome.series) run.last_rates.push_back(series.gbps.back());
  return run;
}

TEST(LimiterTrial, SoundLimitersHoldTheShares) {
  const LimitedRun run = run_with_limiters("rate_limiters: true");
  EXPECT_FALSE(run.disagreed);
  EXPECT_NEAR(run.last_rates[0], 24, 0.7);
  EXPECT_NEAR(run.last_rates[1], 8, 0.3);
}

TEST(LimiterTrial, FaultyOnesLeaveTheRatesAsWithoutThem) {
  const LimitedRun without = run_with_limiters("rate_limiters: false");
  for (const std::string fault :
       {"limiter_unit: 0.001", "limiter_unit: 0.9", "limiter_unit: 1.1", "limiter_unit: 8", "limiter: inert",
        "limiter: refuses", "limiter: forgets"}) {
    const LimitedRun run = run_with_limiters("rate_limiters: true, " + fault);
    // The writer reports a Set that is refused or not kept.
    EXPECT_TRUE(run.disagreed || fault.ends_with('s')) << fault;
    EXPECT_EQ(run.limited_ports, 0U) << fault;
    EXPECT_NEAR(run.last_rates[0], without.last_rates[0], 0.1) << fault;
    EXPECT_NEAR(run.last_rates[1], without.last_rates[1], 0.1) << fault;
  }
}

}  // namespace
}  // namespace ibshare::lab
