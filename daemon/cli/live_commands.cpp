#include "cli/command.hpp"

namespace ibshare::cli {

std::vector<Command> live_commands() { return {}; }

}  // namespace ibshare::cli
