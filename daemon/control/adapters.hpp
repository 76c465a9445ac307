#pragma once

#include <span>

#include "control/model.hpp"
#include "control/readings.hpp"
#include "control/sender_memory.hpp"

namespace ibshare::control {

// Keeps each adapter's settings in step with its senders' timers and caps.
class AdapterTuner {
 public:
  void tune(const Model& model, const Readings& readings, std::span<const Flow> flows,
            const SenderMemories& memories, Settings& settings);

 private:
  struct Cap {
    double delay = 0;
    bool just_changed = false;
  };

  void follow_cap(const Model& model, const Flow& flow);

  std::map<Flow::Key, Cap> caps_;
  std::map<PortId, std::vector<plan::Throttle>> changed_;  // ports that differ from the plan
  plan::AdapterCcBuilder builder_;
};

}  // namespace ibshare::control
