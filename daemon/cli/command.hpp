#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "formats/values.hpp"

// A command describes its options as data, so that only main.cpp needs the argument parser.
namespace ibshare::cli {

enum class Exit : std::uint8_t { fine = 0, no = 1, bad_input = 2, unreachable = 3 };

struct Option {
  std::string name;   // "--topology", or "FILE" for a positional argument
  std::string value;  // what help calls the value; empty for a flag or a positional argument
  std::string help;
  bool required = false;
  bool repeats = false;
};

using Options = std::vector<Option>;

inline Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline const Option json_option{"--json", "", "Print JSON"};

// What was typed, by Option::name.
class Arguments {
 public:
  std::map<std::string, std::vector<std::string>> values;

  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  [[nodiscard]] bool json() const { return has("--json"); }
  [[nodiscard]] std::string text(const std::string& name, const std::string& fallback = "") const {
    return has(name) ? values.at(name).back() : fallback;
  }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const {
    return has(name) ? values.at(name) : std::vector<std::string>{};
  }
  // A value through a parser of formats/values.hpp. Its errors name the option.
  template <class Parser>
  [[nodiscard]] auto as(const std::string& name, Parser parse, const std::string& fallback = "") const {
    auto value = parse(text(name, fallback));
    if (!value && value.error().where.file.empty()) value.error().where.file = name;
    return value;
  }
  [[nodiscard]] Result<int> integer(const std::string& name, int least, int most, int fallback) const {
    if (!has(name)) return fallback;
    return as(name, [&](std::string_view typed) { return formats::parse_integer(typed, least, most); });
  }
};

struct Command {
  std::string name;
  std::string summary;
  Options options;
  // An error is printed, and exits with Exit::bad_input. For another code, return complain(error, code).
  std::function<Result<Exit>(const Arguments&)> run;
  std::string example;               // the end of its help
  std::vector<Command> subcommands;  // in place of `run`
};

// Those that talk to the daemon, and those that work from files.
extern const Command status_command, top_command, congestion_command, explain_command, diagnose_command,
    metrics_command, report_command, env_command, apply_command, history_command, rollback_command,
    restore_command, tenant_command, usage_command;
extern const Command check_command, plan_command, analyze_command, export_command, fat_tree_command,
    routes_command, probe_command, init_command, members_command;

}  // namespace ibshare::cli
