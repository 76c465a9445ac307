#pragma once

#include <map>

#include "estimate/flow.hpp"
#include "estimate/readings.hpp"

namespace ibshare::estimate {

// What the switches' congestion logs have shown of each sender. A log holds a dozen packets a period, so a
// light sender shows up rarely: a sighting ages by later sightings of that sender, not by time.
class Sightings {
 public:
  struct Seen {
    std::map<PortId, double> destinations;  // by recent frequency
    SlSet sls;                              // in use at once
    SlSet recent_sls;
    Sl last_sl{};
    std::array<int, sl_count> sl_seen_at{};
    int count = 0;
    int idle_periods = 0;
  };

  void absorb(const Sweep& sweep, const Subnet& subnet, const Readings& readings);
  void carry(const Renumbering& ids);

  [[nodiscard]] const Seen* of(PortId sender) const;
  [[nodiscard]] const std::map<PortId, Seen>& all() const { return seen_; }

 private:
  std::map<PortId, Seen> seen_;
};

}  // namespace ibshare::estimate
