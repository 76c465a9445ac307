#pragma once

#include <stdexcept>

#include "lab/runner/run.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::lab {

template <class T>
T or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().text());
  return std::move(*result);
}

// On the dumbbell: l01 to l32 and r01 to r32, and one 100 Gb/s trunk. The text starts at line 2.
inline Result<Scenario> dumbbell_scenario(const std::string& text) {
  return parse_scenario("topology: dumbbell.topo\n" + text,
                        testing::source_path("tests/scenarios/inline.yaml"));
}

// Cut short, for a run that settles at once.
inline Scenario brief_scenario(std::string_view path, Duration duration) {
  Scenario scenario = or_throw(read_scenario(testing::source_path(path)));
  scenario.period = duration / 2;
  scenario.duration = duration;
  scenario.expect.clear();
  return scenario;
}

// Each name's rate in the last period.
inline std::vector<Gbps> final_rates(const Scenario& scenario, Control control) {
  std::vector<Gbps> rates;
  for (const Series& series : or_throw(run_scenario(scenario, {control})).series)
    rates.push_back(series.gbps.back());
  return rates;
}

}  // namespace ibshare::lab
