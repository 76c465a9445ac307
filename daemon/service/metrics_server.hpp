#pragma once

#include "service/server.hpp"

struct MHD_Daemon;

namespace ibshare::service {

using MetricsServer = std::shared_ptr<MHD_Daemon>;

// Serves /metrics from one thread of its own, which no idle connection holds. Null unless a port is
// configured. The board must outlive it.
Result<MetricsServer> serve_metrics(const MetricsConfig& config, const api::Board& board);

}  // namespace ibshare::service
