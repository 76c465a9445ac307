#pragma once

#include "cli/command.hpp"

namespace ibshare::cli {

Command check_command();
Command plan_command();
Command analyze_command();
Command export_command();
Command fat_tree_command();
Command routes_command();

}  // namespace ibshare::cli
