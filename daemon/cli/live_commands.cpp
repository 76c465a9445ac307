#include "cli/live_commands.hpp"

namespace ibshare::cli {

std::vector<Command> live_commands() {
  return {
      status_command(),   top_command(),     congestion_command(), explain_command(), diagnose_command(),
      metrics_command(),  report_command(),  env_command(),        apply_command(),   history_command(),
      rollback_command(), restore_command(), tenant_command(),
  };
}

}  // namespace ibshare::cli
