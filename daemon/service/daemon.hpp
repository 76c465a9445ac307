#pragma once

#include "service/config.hpp"
#include "service/finding.hpp"

namespace ibshare::service {

// Runs until SIGTERM or SIGINT. Call it before any other thread is started.
Answer<> run_daemon(const Config& config);

}  // namespace ibshare::service
