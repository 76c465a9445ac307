#pragma once

#include "intent/config.hpp"

namespace ibshare::service {

// Runs until SIGTERM or SIGINT. Call it before any other thread is started. Only an invalid policy or key is
// bad input; every other failure may pass.
Result<> run_daemon(const Config& config);

}  // namespace ibshare::service
