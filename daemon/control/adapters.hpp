#pragma once

#include "control/contention.hpp"

namespace ibshare::control {

// Keeps each adapter's settings in step with its senders' timers, caps and ceilings.
class AdapterTuner {
 public:
  void tune(const Deployment& model, const Readings& readings, const Contention& contention,
            const SenderMemories& memories, Adjustments& out);
  void carry(const Renumbering& ids);

  // The learnt caps of ports whose caps do not depend on each other, and nothing else. The tuner is of no use
  // afterwards.
  Adjustments caps_alone(const Deployment& model) &&;

 private:
  struct Cap {
    Gbps limit = 0;
    double delay = 0;
    bool just_changed = false;
    Gbps resting = 0;  // its tenant's resting cap
  };

  struct Trim {
    Gbps ceiling = 0;
    double delay = 0;
    bool just_changed = false;
  };

  struct Changed {
    std::vector<plan::Throttle> throttles;
    std::shared_ptr<const AdapterCc> settings;
  };

  void follow_cap(const Deployment& model, const Flow& flow, Gbps limit, bool replanned);
  Trim next_trim(const Deployment& model, const Readings& readings, const Flow& flow, Gbps ceiling,
                 bool replanned);
  void update_settings(const Deployment& model, const SenderMemories& memories, Adjustments& out);

  std::map<Flow::Key, Cap> caps_;
  std::map<Flow::Key, Trim> trims_;
  std::set<PortId> takes_intervals_;   // ports seen to send faster than a gap would allow
  std::map<PortId, Changed> changed_;  // ports that differ from the plan
  plan::AdapterCcBuilder builder_;
};

}  // namespace ibshare::control
