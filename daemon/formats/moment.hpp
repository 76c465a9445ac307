#pragma once

#include <string_view>

#include "base/result.hpp"

namespace ibshare::formats {

// A time that has passed, as Unix time: "2026-03-01", "2026-03-01 14:05" or with seconds, in the local zone
// unless Z or an offset follows; how long ago, like "90min" or "30d"; or Unix time itself. Errors have no
// location.
Result<double> parse_moment(std::string_view text, double now);

}  // namespace ibshare::formats
