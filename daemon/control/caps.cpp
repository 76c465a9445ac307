#include "control/caps.hpp"

#include <algorithm>
#include <cmath>

#include "plan/cc.hpp"

namespace ibshare::control {

double next_cap_delay(double delay, Gbps measured, Gbps cap, Gbps line) {
  const auto stored = [](double wanted) { return plan::delay_of(plan::entry_for_delay(wanted)); };
  const bool over = measured > 1.005 * cap;
  if (!over && measured > 0.97 * cap) return delay;

  // The interval first: where both fit, it is the cautious reading.
  for (const double gap : {0.0, 1.0}) {
    const double limiters = measured * std::max(1.0, delay + gap) / line;
    const double whole = std::round(limiters);
    if (whole < 1 || whole > sl_count || std::abs(limiters / whole - 1) > 0.01 || measured > 0.98 * line)
      continue;
    const double fitted = stored(whole * line / cap - gap);
    if (!over || fitted > delay) return fitted;
  }
  const double safe = plan::safe_cap_delay(cap, line);
  if (over) return std::max(safe, stored((delay + 1) * measured / cap - 1));
  // It has stopped using some of its SLs, or wants less.
  return delay > safe && measured < 0.9 * cap ? std::max(safe, stored(delay * measured / cap)) : delay;
}

}  // namespace ibshare::control
