#pragma once

#include "cli/command.hpp"
#include "lab/runner/trial.hpp"

namespace ibshare::lab {

extern const cli::Command try_command;

// "ring: the whole fabric, 145 flows"
std::string trial_title(const Trial& trial);
// A panel for each trial, with three bars for each tenant.
std::string trials_svg(const policy::Policy& policy, const std::vector<Trial>& trials);

}  // namespace ibshare::lab
