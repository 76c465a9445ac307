#pragma once

#include <unordered_map>

#include "lab/agents/agents.hpp"
#include "lab/agents/request.hpp"

namespace ibshare::lab {

// The performance management class of every device.
class PerformanceAgent {
 public:
  PerformanceAgent(const Fabric& fabric, const Firmware& firmware, const std::set<PortId>& stuck,
                   TrafficSource source);

  MadStatus answer(Request& request);
  void clear_all();

 private:
  // One attribute's counters, in its own units.
  using Counters = std::array<std::uint64_t, 16>;
  enum Bank : std::uint8_t { basic, extended, lane_wait, by_sl, bank_count };
  // The ports that a request selects, and which of the bank's counters it clears.
  struct Selection {
    PortId first{};
    unsigned count = 0;
    std::uint32_t clear = 0;
  };

  [[nodiscard]] Selection select(const Request& request) const;
  [[nodiscard]] Counters totals(PortId port, Bank bank) const;
  // Clears what is selected, then sums over the ports. Counters stick at `maximum`, and so does the sum.
  Counters read(const Selection& selection, Bank bank, std::uint64_t maximum);

  MadStatus class_port_info(Request& request) const;
  MadStatus port_counters(Request& request, Selection selection);
  MadStatus extended_counters(Request& request, Selection selection);
  MadStatus lane_wait_counters(Request& request, const Selection& selection);
  MadStatus sl_counters(Request& request, const Selection& selection);

  const Fabric& fabric_;
  const Firmware& firmware_;
  TrafficSource source_;
  std::array<std::unordered_map<PortId, Counters>, bank_count> cleared_at_;
};

}  // namespace ibshare::lab
