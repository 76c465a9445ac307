#pragma once

#include "fabric/finding.hpp"
#include "insight/names.hpp"

namespace ibshare::insight {

// All that the plan and the report show, in order of stage. The daemon adds what only it knows: the subnet
// manager, and what came of writing and reading back.
Findings diagnose(const Status& status);

// Those, together with the daemon's own, in order of stage.
Findings diagnose_daemon(const Status& status);

// By stage, and within one the gravest first.
void sort_findings(Findings& findings);

}  // namespace ibshare::insight
