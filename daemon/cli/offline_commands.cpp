#include "cli/offline_commands.hpp"

namespace ibshare::cli {

std::vector<Command> offline_commands() { return {fat_tree_command()}; }

}  // namespace ibshare::cli
