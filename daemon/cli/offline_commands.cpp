#include "cli/offline_commands.hpp"

namespace ibshare::cli {

std::vector<Command> offline_commands() {
  return {check_command(),  plan_command(),     analyze_command(),
          export_command(), fat_tree_command(), routes_command()};
}

}  // namespace ibshare::cli
