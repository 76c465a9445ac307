#pragma once

#include "control/contention.hpp"

namespace ibshare::control {

// Reweighs the lanes of each contended link for the tenants that are busy there. It never remaps an SL, and
// never takes a lane below its guarantee.
//
// Eight entries cannot give a lane less than about 3%, and an idle guarantee holds weight that inflates the
// other guaranteed lanes. Where the best table still misses, the senders of the lanes that get too much are
// given a ceiling.
class LaneTuner {
 public:
  void tune(const Deployment& model, const Contention& contention, std::span<SenderMemory* const> memories,
            Adjustments& out);
  void carry(const Renumbering& ids);

  struct LinkMemory {
    std::shared_ptr<const LaneTables> tables;
    std::vector<tables::LaneWish> wishes;  // for which they were last chosen
    // What each lane gets for its weight. Odd packet sizes and CC's ripple move it from 1.
    std::array<double, sl_count> log_yield{};
    std::bitset<sl_count> held_lanes;
    std::bitset<sl_count> trimmed_lanes;
    std::bitset<sl_count> deserted_lanes;  // their tenants seem to send on SL 0
    int periods_unchanged = 0;
    int periods_uncontended = 0;
  };

 private:
  std::map<PortId, LinkMemory> links_;
};

}  // namespace ibshare::control
