#pragma once

#include "cli/command.hpp"

namespace ibshare::cli {

Command status_command();
Command env_command();
Command apply_command();
Command history_command();
Command rollback_command();
Command restore_command();
Command tenant_command();
Command diagnose_command();
Command explain_command();
Command congestion_command();
Command top_command();
Command metrics_command();
Command report_command();

}  // namespace ibshare::cli
