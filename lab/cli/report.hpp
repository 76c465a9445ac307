#pragma once

#include <string>

#include "lab/runner/run.hpp"

namespace ibshare::lab {

std::string run_text(const Scenario& scenario, const Outcome& outcome);
std::string run_json(const Scenario& scenario, const Outcome& outcome);

}  // namespace ibshare::lab
