#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/client.hpp"
#include "formats/text.hpp"

namespace ibshare::cli {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  if (option.name.starts_with('-') && option.value.empty())
    return app.add_flag(option.name)->description(option.help)->disable_flag_override();
  CLI::Option* added = app.add_option(option.name)
                           ->description(option.help)
                           ->type_name(option.value)
                           ->required(option.required);
  if (option.repeats) added->expected(1, -1)->allow_extra_args(!option.name.starts_with('-'))->take_all();
  return added;
}

void declare(CLI::App& parent, const Command& command, const std::string& group) {
  CLI::App* app = parent.add_subcommand(command.name, command.summary)->group(group);
  app->footer(command.example.empty() ? "" : "Example:\n  " + command.example);
  for (const Option& option : command.options) declare(*app, option);
  for (const Option& option : server_options) declare(*app, option)->group("");
  for (const Command& inner : command.subcommands) declare(*app, inner, "Commands");
  app->require_subcommand(command.subcommands.empty() ? 0 : 1, 1);
}

Arguments with_typed(Arguments arguments, const CLI::App& app, const Options& options) {
  for (const Option& option : options) {
    for (const std::string& value : app.get_option(option.name)->results())
      arguments.values[option.name].push_back(value);
  }
  return arguments;
}

Exit run_chosen(const CLI::App& parent, const std::vector<Command>& commands, const Arguments& outer) {
  const CLI::App& app = *parent.get_subcommands().front();
  const Command& command = *std::ranges::find(commands, app.get_name(), &Command::name);
  const Arguments servers = with_typed(outer, app, server_options);
  if (!command.subcommands.empty()) return run_chosen(app, command.subcommands, servers);
  const Result<Exit> outcome =
      choose_servers(servers).and_then([&] { return command.run(with_typed({}, app, command.options)); });
  return outcome ? *outcome : complain(outcome.error(), Exit::bad_input);
}

Error usage_error(const CLI::App& app, const std::vector<Command>& commands, const CLI::ParseError& error) {
  if (!app.get_subcommands().empty()) {
    return {
        {}, error.what(), fmt::format("see 'ibshare {} --help'", app.get_subcommands().front()->get_name())};
  }
  if (app.remaining().empty()) return {{}, error.what(), "see 'ibshare --help'"};
  std::vector<std::string_view> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.push_back(command.name);
  const std::string typed = app.remaining().front();
  const auto near = formats::closest(typed, names);
  return {{},
          "unknown command " + formats::quote(typed),
          near ? fmt::format("did you mean '{}'?", *near) : "see 'ibshare --help'"};
}

Exit run_program(int argc, char** argv) {
  CLI::App app("Weighted bandwidth sharing for InfiniBand tenants", "ibshare");
  app.set_version_flag("--version", "ibshare " IBSHARE_VERSION);
  for (const Option& option : server_options) declare(app, option);
  app.require_subcommand(1, 1);
  app.footer("Exit codes: 0 fine; 1 the answer is no; 2 wrong usage or bad input; 3 daemon unreachable.");
  std::vector<Command> commands{status_command,   top_command,     congestion_command, explain_command,
                                diagnose_command, metrics_command, report_command,     env_command,
                                apply_command,    history_command, rollback_command,   restore_command,
                                tenant_command,   usage_command};
  for (const Command& command : commands) declare(app, command, "With the daemon");
  for (const Command& command : {probe_command, init_command, members_command, check_command, plan_command,
                                 analyze_command, export_command, fat_tree_command, routes_command}) {
    declare(app, command, "Without the daemon");
    commands.push_back(command);
  }
  if (argc < 2) {
    fmt::print(stderr, "{}", app.help());
    return Exit::bad_input;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return Exit::fine;
  } catch (const CLI::ParseError& error) {
    return complain(usage_error(app, commands, error), Exit::bad_input);
  }
  return run_chosen(app, commands, with_typed({}, app, server_options));
}

}  // namespace
}  // namespace ibshare::cli

int main(int argc, char** argv) {
  using namespace ibshare::cli;
  try {
    const Exit code = run_program(argc, argv);
    // From the words themselves, since they may not have parsed.
    if (code != Exit::fine && std::count(argv, argv + argc, json_option.name) > 0) print_complaint_json();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return static_cast<int>(code);
  } catch (const std::exception& error) {
    return static_cast<int>(complain({{}, error.what(), ""}, Exit::bad_input));
  }
}
