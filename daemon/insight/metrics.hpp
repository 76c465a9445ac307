#pragma once

#include <prometheus/metric_family.h>

#include "reconcile/status.hpp"

namespace ibshare::insight {

// Without a status, only the word that the daemon is not responsive. Labels may hold any bytes.
std::vector<prometheus::MetricFamily> collect_metrics(const Status* status);

}  // namespace ibshare::insight
