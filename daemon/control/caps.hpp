#pragma once

#include "fabric/units.hpp"

namespace ibshare::control {

// The delay, in packet times, that should hold a port at `cap`, given that it sent `measured` under `delay`.
//
// A port's limiters pass line / delay each if the device takes the delay as an interval, and
// line / (delay + 1) if as a gap, and it has one for every SL in use. A rate that fits one of these exactly
// reveals which, and how many.
double next_cap_delay(double delay, Gbps measured, Gbps cap, Gbps line);

}  // namespace ibshare::control
