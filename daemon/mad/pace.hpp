#pragma once

#include "base/units.hpp"

namespace ibshare::mad {

inline constexpr int max_window = 128;
inline constexpr std::chrono::seconds max_timeout{5};
// A reply may come this many timeouts late and still count.
inline constexpr int longest_wait = 10;

// How hard one engine may press the fabric.
struct Pace {
  int window = 64;            // MADs outstanding in all, 1 to max_window
  int per_device = 4;         // MADs outstanding at one agent of one LID
  double max_rate = 100'000;  // MADs a second; 0 is no limit
  Duration timeout = std::chrono::milliseconds(200);
  int retries = 3;
  int smp_window = 4;  // SMPs among those outstanding. VL15 has no flow control, and drops what does not fit
  bool operator==(const Pace&) const = default;
};

}  // namespace ibshare::mad
