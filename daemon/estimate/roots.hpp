#pragma once

#include <map>
#include <span>

#include "estimate/flow.hpp"
#include "estimate/readings.hpp"
#include "plan/deployment.hpp"

namespace ibshare::estimate {

// A contended link, or bundle of them: the place from which a tree of waiting ports grows.
struct Root {
  PortId port{};
  Gbps capacity = 0;  // the line rate, or what a slow receiver takes
  bool slow_receiver = false;
  // It would be full, but waits for credits from a switch further on, and so does not mark.
  bool blocked = false;
  // It marks or makes senders wait, and yet has gaps: its traffic changes faster than the period, so mean
  // rates say nothing of demand.
  bool bursty = false;
  std::optional<double> filled;  // the part of its capacity that it carried, if it was just read
  bool waiting = false;          // for credits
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
  // Of each port: measured where it was just read, and otherwise its part of the flows across its bundle.
  [[nodiscard]] const ByPort<Gbps>& loads() const { return loads_; }
  // Bundles of switch ports that the flows suggest are nearly full, those with a waiting sender first.
  [[nodiscard]] const std::vector<PortId>& suspects() const { return suspects_; }

 private:
  struct Held {
    Root root;
    int quiet_periods = 0;
    bool queued_briefly = false;
  };
  struct Gaps {
    std::bitset<5> lately;  // the last periods in which it had a queue and was far from full
    int periods_left = 0;   // for which it counts as bursty
  };

  void find_brief_queues(const Deployment& model, const Readings& readings, std::span<const Flow> flows);
  void find_bursts(const Deployment& model, const Readings& readings, const ByPort<bool>& restless);

  std::map<PortId, Held> held_;
  std::map<PortId, Gaps> gaps_;
  ByPort<Gbps> loads_;
  std::vector<PortId> suspects_;
};

}  // namespace ibshare::estimate
