#include <fmt/format.h>

#include "formats/values.hpp"
#include "lab/cli/compare.hpp"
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
  if (!outcome.events.empty()) out += '\n';
  for (std::size_t i = 0; i < outcome.events.size(); ++i) {
    out += fmt::format("{:>10}  {}: {}\n", formats::format_duration(scenario.events[i].at),
                       printable(scenario.events[i].label), to_string(outcome.events[i].fate));
  }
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

std::string compare_text(const Scenario& scenario, const std::vector<Contender>& contenders) {
  const std::vector<std::string> names = scenario.names();
  std::size_t label_width = 18;
  for (const std::string& name : names) label_width = std::max(label_width, name.size() + 2);
  std::string out;
  const auto row = [&](const std::string& label, const std::function<std::string(const Contender&)>& cell) {
    out += fmt::format("{:<{}}", printable(label), label_width);
    for (const Contender& contender : contenders) {
      out += fmt::format("{:>{}}", cell(contender), column_width(contender.scheme.name) + 1);
    }
    out.erase(out.find_last_not_of(' ') + 1) += '\n';
  };
  row("Simulated Gb/s", [](const Contender& contender) { return std::string(contender.scheme.name) + ' '; });
  out += "Whole run\n";
  for (std::size_t i = 0; i < names.size(); ++i) {
    row("  " + names[i],
        [&](const Contender& one) { return fmt::format("{:.1f} ", one.outcome.series[i].mean()); });
  }
  row("  total", [](const Contender& one) { return fmt::format("{:.1f} ", one.outcome.total()); });
  row("  peak buffer, KiB",
      [](const Contender& one) { return fmt::format("{} ", one.outcome.peak_buffer_bytes / 1024); });
  for (std::size_t i = 0; i < scenario.expect.size(); ++i) {
    const Expectation& expected = scenario.expect[i];
    if (i == 0 || window_text(expected) != window_text(scenario.expect[i - 1]))
      out += window_text(expected) + '\n';
    row("  " + expected.name.value_or("total"), [&](const Contender& one) {
      const Verdict& verdict = one.outcome.verdicts[i];
      return fmt::format("{:.1f}{}", verdict.measured, verdict.passed ? ' ' : '*');
    });
  }
  return scenario.expect.empty() ? out : out + "* outside the range that the scenario expects\n";
}

}  // namespace ibshare::lab
