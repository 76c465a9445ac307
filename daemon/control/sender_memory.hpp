#pragma once

#include <map>
#include <optional>

#include "control/terms.hpp"
#include "plan/shares.hpp"

namespace ibshare::control {

// Periods without contention after which a device goes back to the plan's settings.
inline constexpr int periods_until_rest = 10;

// Sums over senders and periods.
struct Evidence {
  Gbps measured = 0;
  Gbps expected = 0;
  double marks = 0;

  void operator+=(const Evidence& more) {
    measured += more.measured;
    expected += more.expected;
    marks += more.marks;
  }
};

// What the loop remembers of one flow from period to period.
struct SenderMemory {
  bool wants_more = false;
  Gbps last_gbps = 0;

  // The rate that its timer was chosen for; 0 while CC is not dividing any link that it crosses.
  Gbps offer = 0;
  Gbps earlier_offer = 0;
  int settling = 0;  // periods until its rate reflects the last large change
  std::optional<std::uint16_t> timer;
  int periods_uncontended = 0;

  // Corrects the timer for what the control law does not know of.
  double gain = 1;
  double rounding = 1;  // what its whole-number timer gives, as a part of its offer
  Evidence evidence;    // since the gain last changed

  // A limit on its rate, where its lane's weight cannot be made small enough.
  std::optional<Gbps> ceiling;
  Gbps allowance = plan::unlimited;  // under its tenant's caps, in the period just ended
  bool limited = false;              // a rate limiter holds it, so that CC need not
};

using SenderMemories = std::map<Flow::Key, SenderMemory>;

// Ages every memory by that many periods, and returns those of these flows, in their order.
std::vector<SenderMemory*> recall(std::span<const Flow> flows, SenderMemories& memories,
                                  const policy::Policy& policy, int periods);

}  // namespace ibshare::control
