#pragma once

#include "cli/command.hpp"

namespace ibshare::cli {

Command fat_tree_command();

}  // namespace ibshare::cli
