#pragma once

#include <map>
#include <span>

#include "estimate/flow.hpp"
#include "estimate/readings.hpp"
#include "plan/deployment.hpp"

namespace ibshare::estimate {

// A contended link.
struct Root {
  PortId port{};
  Gbps capacity = 0;  // the line rate, or what a slow receiver takes
  bool slow_receiver = false;
  // It would be full, but waits for credits from a switch further on, and so does not mark.
  bool blocked = false;
  // It marks and yet has gaps: its traffic changes faster than the period, so mean rates say nothing of
  // demand.
  bool bursty = false;
};

// Tells roots from victims. A root is full, marks packets, or waits for a host; a port that waits for another
// switch is only a branch of some other root's tree.
class RootFinder {
 public:
  void update(const Deployment& model, const Sweep& sweep, const Readings& readings,
              std::span<const Flow> flows);
  void carry(const Renumbering& ids);

  // In order of port.
  [[nodiscard]] std::vector<Root> roots() const;
  // Measured where the port was just read, and otherwise the sum of the flows across it.
  [[nodiscard]] const ByPort<Gbps>& loads() const { return loads_; }
  // Switch ports that the flows suggest are nearly full, those with a waiting sender first.
  [[nodiscard]] const std::vector<PortId>& suspects() const { return suspects_; }

 private:
  struct Held {
    Root root;
    int quiet_periods = 0;
  };
  struct Gaps {
    std::bitset<5> lately;  // the last periods in which it marked and was far from full
    int periods_left = 0;   // for which it counts as bursty
  };

  void find_bursts(const Fabric& fabric, const Readings& readings);

  std::map<PortId, Held> held_;
  std::map<PortId, Gaps> gaps_;
  ByPort<Gbps> loads_;
  std::vector<PortId> suspects_;
};

}  // namespace ibshare::estimate
