#include <CLI/CLI.hpp>

#include "lab/cli/commands.hpp"
#include "lab/cli/compare.hpp"
#include "lab/cli/try_command.hpp"

namespace {

using namespace ibshare::lab;

// A flag whose words stand for an enumeration's values, in order.
template <class Enum>
void add_choice(CLI::App& command, const std::string& flag, std::optional<Enum>& target,
                const std::vector<std::string>& words, const std::string& help) {
  const auto store = [&target, words](const std::string& word) {
    target = static_cast<Enum>(std::ranges::find(words, word) - words.begin());
  };
  command.add_option_function<std::string>(flag, store, help)->check(CLI::IsMember(words));
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, ScenarioFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("SCENARIO", flags.path, "A scenario file")->required();
  command.add_option("--seed", flags.seed, "In place of the scenario's seed");
  add_choice(command, "--arbiter", flags.arbiter, {"whole-packet", "deficit"},
             "In place of hardware.arbiter");
  add_choice(command, "--cct", flags.cct, {"gap", "interval"}, "In place of hardware.cct");
  return command;
}

// One that describes its options as ibshare's commands do.
CLI::App& add_command(CLI::App& app, const ibshare::cli::Command& described, ibshare::cli::Arguments& typed) {
  CLI::App& command = *app.add_subcommand(described.name, described.summary);
  command.footer("Example:\n  " + described.example);
  for (const ibshare::cli::Option& option : described.options) {
    CLI::Option* added = option.value.empty() ? command.add_flag(option.name)->disable_flag_override()
                                              : command.add_option(option.name)->type_name(option.value);
    added->description(option.help)->required(option.required);
    added->each([&typed, &option](const std::string& value) { typed.values[option.name].push_back(value); });
  }
  return command;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("A simulated InfiniBand fabric, with traffic and congestion control", "ibshare-lab");
  app.set_version_flag("--version", "ibshare-lab " IBSHARE_VERSION);
  app.require_subcommand(1);
  ScenarioFlags flags;
  bool json = false;

  ibshare::cli::Arguments typed;
  const CLI::App& trial = add_command(app, try_command, typed);

  CLI::App& run =
      add_command(app, "run", "Run a scenario in virtual time; exit 1 if an expectation fails", flags);
  std::optional<Control> control;
  add_choice(run, "--control", control, {"ibshare", "none", "reservation", "static"},
             "What manages the fabric (default: ibshare)");
  add_choice(run, "--switch", flags.switches, {"infiniband", "fbicm", "int", "pause"},
             "In place of hardware.switch");
  run.add_flag("--json", json, "Print JSON");

  CLI::App& compare =
      add_command(app, "compare", "Run a scenario under IBShare, its baselines and other switches", flags);
  std::vector<std::string> known;
  known.reserve(schemes.size());
  for (const Scheme& scheme : schemes) known.emplace_back(scheme.name);
  std::vector<std::string> only;
  std::string svg;
  compare.add_option("--only", only, "Just these, between commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(known));
  compare.add_option("--svg", svg, "Draw throughput over time into this file");
  compare.add_flag("--json", json, "Print JSON");

  CLI::App& up =
      add_command(app, "up", "Run a live fabric for real programs, until SIGTERM or Ctrl-C", flags);
  std::string folder;
  bool bare = false;
  bool no_plugin = false;
  int duty = 80;
  up.add_option("--dir", folder, "For every file of the lab; source DIR/env to use it")->required();
  up.add_flag("--bare", bare, "Start neither OpenSM nor ibshared");
  up.add_flag("--no-plugin", no_plugin, "Run OpenSM without the plugin, and ibshared with --no-plugin");
  up.add_option("--duty", duty, "The most of one core to spend on traffic, in percent")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_bad_input;
  }
  if (trial.parsed()) {
    const auto code = try_command.run(typed);
    return code ? static_cast<int>(*code) : give_up(code.error());
  }
  if (compare.parsed()) return compare_command(flags, only, svg, json);
  if (up.parsed()) return up_command(flags, folder, bare, !no_plugin, duty);
  return run_command(flags, control.value_or(Control::ibshare), json);
}
