#include "lab/cli/commands.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "formats/file.hpp"
#include "formats/text.hpp"
#include "lab/cli/compare.hpp"
#include "lab/cli/report.hpp"
#include "lab/live/live_lab.hpp"

namespace ibshare::lab {
namespace {

// Shows how far the run is, on a terminal.
Result<Outcome> run_with_progress(const Scenario& scenario, Control control, std::string_view label) {
  RunOptions options{.control = control};
  const bool terminal = isatty(STDERR_FILENO) != 0;
  if (terminal) {
    options.progress = [&](Duration reached) {
      fmt::print(stderr, "\r{}: {}%", label, reached * 100 / scenario.duration);
    };
  }
  Result<Outcome> outcome = run_scenario(scenario, options);
  if (terminal) fmt::print(stderr, "\r\033[K");
  return outcome;
}

void print_warnings(const Outcome& outcome) {
  for (const Error& warning : outcome.warnings) fmt::print(stderr, "warning: {}\n", warning.text());
}

}  // namespace

Result<Scenario> ScenarioFlags::load() const {
  IBSHARE_TRY(scenario, read_scenario(path));
  scenario.seed = seed.value_or(scenario.seed);
  scenario.hardware.arbiter = arbiter.value_or(scenario.hardware.arbiter);
  scenario.hardware.cct = cct.value_or(scenario.hardware.cct);
  scenario.hardware.switches = switches.value_or(scenario.hardware.switches);
  return std::move(scenario);
}

int give_up(const Error& error) {
  fmt::print(stderr, "{}\n", error.text());
  return exit_bad_input;
}

int run_command(const ScenarioFlags& flags, Control control, bool json) {
  const Result<Scenario> scenario = flags.load();
  if (!scenario) return give_up(scenario.error());
  const Result<Outcome> outcome = run_with_progress(*scenario, control, "simulating");
  if (!outcome) return give_up(outcome.error());
  print_warnings(*outcome);
  fmt::print("{}", json ? run_json(*scenario, *outcome) : run_text(*scenario, *outcome));
  return outcome->passed() ? 0 : exit_no;
}

int compare_command(const ScenarioFlags& flags, const std::vector<std::string>& only, const std::string& svg,
                    bool json) {
  Result<Scenario> scenario = flags.load();
  if (!scenario) return give_up(scenario.error());
  std::vector<Contender> contenders;
  for (const Scheme& scheme : schemes) {
    const bool possible = scenario->policy || scheme.control == Control::none;
    if (only.empty() ? !possible : std::ranges::count(only, scheme.name) == 0) continue;
    scenario->hardware.switches = scheme.switches;
    Result<Outcome> outcome = run_with_progress(*scenario, scheme.control, scheme.name);
    if (!outcome) return give_up(outcome.error());
    if (contenders.empty()) print_warnings(*outcome);
    contenders.push_back({scheme, std::move(*outcome)});
  }
  fmt::print("{}", json ? compare_json(*scenario, contenders) : compare_text(*scenario, contenders));
  if (svg.empty()) return 0;
  const Result<> written = formats::write_file_atomically(svg, compare_svg(*scenario, contenders));
  return written ? 0 : give_up(written.error());
}

int up_command(const ScenarioFlags& flags, const std::string& folder, bool bare, bool plugin,
               int duty_percent) {
  const Result<> outcome = flags.load().and_then([&](const Scenario& scenario) -> Result<> {
    if (!scenario.events.empty()) {
      return fail(scenario.events.front().where, "a live lab plays no events",
                  "remove them, and make the changes with ibshare and the lab's control fifo");
    }
    return run_live(scenario,
                    {.folder = folder, .bare = bare, .plugin = plugin, .duty = duty_percent / 100.0});
  });
  return outcome ? 0 : give_up(outcome.error());
}

}  // namespace ibshare::lab
