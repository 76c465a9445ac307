#pragma once

#include "control/limiter_trial.hpp"

namespace ibshare::control {

// Holds senders to their fair rates, and tenants to their caps, with the adapters' rate limiters. A limit
// does not yield when a link has room, so each period lends what is unused and takes back what is wanted
// again.
class Limiters {
 public:
  // Limits keep a link just short of full, and a link behind a blocked one looks empty. So every link that
  // the held senders could fill is added to the roots, to be divided with them.
  [[nodiscard]] std::vector<Root> with_tight_links(const Deployment& model, const Readings& readings,
                                                   std::span<const Flow> flows,
                                                   std::vector<Root> roots) const;
  // A sender at its limit waits for nothing, and yet wants more.
  void judge_demand(const Readings& readings, std::span<const Flow> flows,
                    std::span<SenderMemory* const> memories);
  void tune(const Deployment& model, const Readings& readings, const Contention& contention,
            std::span<SenderMemory* const> memories, bool settings_held, Adjustments& out);
  void carry(const Renumbering& ids);

  // What is safe with nobody watching: each capped tenant's ports get equal parts of its cap.
  void caps_alone(const Deployment& model, Adjustments& out) const;
  [[nodiscard]] const LimiterTrial& trial() const { return trial_; }

 private:
  struct Limit {
    Gbps gbps = 0;
    Gbps earlier = 0;   // a period before
    double sls = 1;     // each SL in use has a limiter of its own, and their rates add up
    bool held = false;  // it sends as much as it may
  };

  void stretch(const Readings& readings, const Contention& contention);
  [[nodiscard]] std::vector<Gbps> choose(const Deployment& model, const Readings& readings,
                                         const Contention& contention) const;
  void write(const Deployment& model, const std::map<Flow::Key, Limit>& limits, Adjustments& out) const;

  LimiterTrial trial_;
  std::map<Flow::Key, Limit> limits_;
  // By root: the limits as a multiple of the fair rates. It shrinks while senders wait, and grows while the
  // link has room.
  std::map<PortId, double> stretches_;
  mutable std::map<RateLimits, std::weak_ptr<const RateLimits>>
      written_;  // so that a value keeps its pointer
};

}  // namespace ibshare::control
