#pragma once

#include <memory>

#include "control/report.hpp"
#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"
#include "fabric/sweep.hpp"
#include "plan/plan.hpp"
#include "policy/policy.hpp"

namespace ibshare::control {

// What a controller works on. All four must outlive it; when one changes, make a new controller.
struct Model {
  const Subnet& subnet;
  const policy::Policy& policy;
  const policy::Membership& members;
  const plan::Plan& plan;
};

// Turns each period's counters into settings. No I/O and no clock: the same sweeps give the same settings.
class Controller {
 public:
  explicit Controller(Model model);
  ~Controller();
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  void step(const Sweep& sweep);

  // The plan's own settings until a step finds contention.
  [[nodiscard]] const Settings& settings() const;
  [[nodiscard]] const WatchList& watch_list() const;
  [[nodiscard]] const Report& report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::control
