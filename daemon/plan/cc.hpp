#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"

namespace ibshare::plan {

inline constexpr double timer_unit_s = 1.024e-6;

constexpr double packets_per_second(Gbps rate, double packet_bytes) { return rate * 1e9 / 8 / packet_bytes; }

inline bool can_throttle(const PortCapabilities& adapter) {
  return adapter.cc && adapter.cc_table_entries > 1;
}
inline bool can_cap(const PortCapabilities& adapter) { return adapter.rate_limits || can_throttle(adapter); }

// A delay in packet times, rounded up to what a table entry can hold.
CcTableEntry entry_for_delay(double delay);
double delay_of(CcTableEntry entry);

// Delays under which the rate falls with the square of the distance to the table's end. A fast sender, whose
// every step the whole link feels, moves 2% at a time, and a slow one gets down the table quickly.
CcTable quadratic_table(std::size_t entries);

// The delay that holds a port to `cap` whether the device takes it as a gap or as an interval.
double safe_cap_delay(Gbps cap, Gbps line);

// How congestion control slows one tenant's traffic from one port.
struct Throttle {
  Sl sl{};
  std::uint16_t timer = 0;   // CCTI_Timer: how long each step of recovery takes
  double least_delay = 0;    // packet times; above 0 it is a cap
  bool own_sl_only = false;  // of a tenant that only serves the port
  auto operator<=>(const Throttle&) const = default;
};

// Builds adapter settings, sharing equal tables.
class AdapterCcBuilder {
 public:
  // SLs without a throttle get the strictest of the values, so that no SL is a way out.
  AdapterCc build(std::span<const Throttle> throttles, std::size_t table_entries);

 private:
  struct CappedTable {
    std::shared_ptr<const CcTable> table;
    std::map<double, std::uint8_t> index_of_delay;
  };
  const CappedTable& table_with(const std::vector<double>& delays, std::size_t entries);

  std::map<std::pair<std::size_t, std::vector<double>>, CappedTable> tables_;
};

// A switch's settings before anything is known about its senders.
SwitchCc resting_switch_cc(const Fabric& fabric, NodeId node);

}  // namespace ibshare::plan
