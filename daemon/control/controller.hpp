#pragma once

#include <memory>

#include "control/report.hpp"
#include "fabric/settings.hpp"
#include "fabric/sweep.hpp"
#include "plan/deployment.hpp"

namespace ibshare::control {

// Turns each period's counters into settings. No I/O and no clock: the same sweeps give the same settings.
class Controller {
 public:
  explicit Controller(std::shared_ptr<const Deployment> deployment);
  ~Controller();
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  // Keeps what has been learnt, by port GUID and tenant name, and judges the last readings again under the
  // new plan. Settings, watch list and report then have its ids, and so must later sweeps.
  void adopt(std::shared_ptr<const Deployment> deployment);
  // `settings_held`: the last settings were written before the sweep.
  void step(const Sweep& sweep, bool settings_held = true);

  // The plan's own settings until a step finds contention. The pointer changes only with them.
  [[nodiscard]] std::shared_ptr<const Settings> settings() const;
  // What is safe with nobody watching: the plan's own settings, with the caps as they have been learnt.
  [[nodiscard]] Settings settings_to_leave() const;
  [[nodiscard]] const WatchList& watch_list() const;
  [[nodiscard]] std::shared_ptr<const Report> report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::control
