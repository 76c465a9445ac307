#pragma once

#include <span>

#include "control/sender_memory.hpp"
#include "control/terms.hpp"
#include "plan/deployment.hpp"

namespace ibshare::control {

// Keeps each adapter's settings in step with its senders' timers, caps and ceilings.
class AdapterTuner {
 public:
  void tune(const Deployment& model, const Readings& readings, std::span<const Flow> flows,
            const SenderMemories& memories, Settings& settings);

  // Puts the learnt caps, and nothing else, into the plan's settings. The tuner is of no use afterwards.
  void leave_caps(const Deployment& model, Settings& settings) &&;

 private:
  struct Cap {
    double delay = 0;
    bool just_changed = false;
  };

  struct Trim {
    Gbps ceiling = 0;
    double delay = 0;
    bool just_changed = false;
  };

  void follow_cap(const Deployment& model, const Flow& flow);
  Trim next_trim(const Deployment& model, const Readings& readings, const Flow& flow, Gbps ceiling);
  void update_settings(const Deployment& model, const SenderMemories& memories, Settings& settings);

  std::map<Flow::Key, Cap> caps_;
  std::map<Flow::Key, Trim> trims_;
  std::set<PortId> takes_intervals_;                       // ports seen to send faster than a gap would allow
  std::map<PortId, std::vector<plan::Throttle>> changed_;  // ports that differ from the plan
  plan::AdapterCcBuilder builder_;
};

}  // namespace ibshare::control
