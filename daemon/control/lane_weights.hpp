#pragma once

#include "control/contention.hpp"

namespace ibshare::control {

// Reweighs the lanes of each contended link for the tenants that are busy there. It never remaps an SL, and
// never takes a lane below its guarantee.
class LaneTuner {
 public:
  void tune(const Model& model, const Contention& contention, Settings& settings);

 private:
  struct LinkMemory {
    // What each lane gets for its weight. Odd packet sizes and CC's ripple move it from 1.
    std::array<double, sl_count> log_yield{};
    std::bitset<sl_count> held_lanes;
    int periods_unchanged = 0;
    int periods_uncontended = 0;
  };

  static void tune_link(const Model& model, const Contention& contention, std::size_t root,
                        LinkMemory& memory, std::shared_ptr<const LaneTables>& tables);

  std::map<PortId, LinkMemory> links_;
};

}  // namespace ibshare::control
