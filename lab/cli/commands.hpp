#pragma once

#include <optional>
#include <string>

#include "lab/runner/run.hpp"

namespace ibshare::lab {

inline constexpr int exit_no = 1;
inline constexpr int exit_bad_input = 2;

// A scenario file, and what the command line changes in it.
struct ScenarioFlags {
  std::string path;
  std::optional<std::uint64_t> seed;
  std::optional<ArbiterKind> arbiter;
  std::optional<CctKind> cct;
  std::optional<SwitchKind> switches;

  [[nodiscard]] Result<Scenario> load() const;
};

// Prints it, and returns exit_bad_input.
int give_up(const Error& error);

// These return the exit code.
int run_command(const ScenarioFlags& flags, Control control, bool json);
// With no names, every scheme that the scenario allows.
int compare_command(const ScenarioFlags& flags, const std::vector<std::string>& only, const std::string& svg,
                    bool json);
int up_command(const ScenarioFlags& flags, const std::string& folder, bool bare, bool plugin,
               int duty_percent);

}  // namespace ibshare::lab
