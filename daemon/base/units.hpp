#pragma once

#include <chrono>

namespace ibshare {

// A data rate on the wire in Gb/s, headers included.
using Gbps = double;

// Time is an argument everywhere, so that the lab can supply a virtual one.
using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;

struct Now {
  TimePoint steady{};
  double unix_time = 0;
};

constexpr double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace ibshare
