#include <fmt/format.h>

#include "formats/values.hpp"
#include "lab/cli/report.hpp"

namespace ibshare::lab {
namespace {

std::string window_text(const Expectation& expected) {
  return formats::format_duration(expected.from) + " to " + formats::format_duration(expected.to);
}

std::size_t column_width(std::string_view heading) { return std::max<std::size_t>(heading.size(), 6) + 2; }

std::string series_text(const Scenario& scenario, const Outcome& outcome) {
  std::string out = fmt::format("{:>10}", "until");
  for (const Series& series : outcome.series) {
    out += fmt::format("{:>{}}", printable(series.name), column_width(series.name));
  }
  out += "   total\n";
  for (std::int64_t period = 0; period < scenario.duration / scenario.period; ++period) {
    out += fmt::format("{:>10}", formats::format_duration(scenario.period * (period + 1)));
    Gbps total = 0;
    for (const Series& series : outcome.series) {
      out += fmt::format("{:>{}.2f}", series.gbps[period], column_width(series.name));
      total += series.gbps[period];
    }
    out += fmt::format("{:>8.2f}\n", total);
  }
  return out;
}

}  // namespace

std::string run_text(const Scenario& scenario, const Outcome& outcome) {
  std::string out = "Simulated Gb/s, headers included\n" + series_text(scenario, outcome);
  if (!outcome.verdicts.empty()) out += '\n';
  for (const Verdict& verdict : outcome.verdicts) {
    const Expectation& expected = verdict.expected;
    out +=
        fmt::format("{:<4}  {:<18}  {:<12} {:>7.2f}  expected {:g} to {:g}\n", verdict.passed ? "ok" : "FAIL",
                    window_text(expected), printable(expected.name.value_or("total")), verdict.measured,
                    expected.least, expected.most);
  }
  return out;
}

}  // namespace ibshare::lab
