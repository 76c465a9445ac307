#include "control/controller.hpp"

#include <algorithm>

#include "control/adapters.hpp"
#include "control/demand.hpp"
#include "control/lane_weights.hpp"
#include "control/reporter.hpp"
#include "control/timers.hpp"
#include "control/watch.hpp"
#include "estimate/traffic.hpp"

namespace ibshare::control {

struct Controller::State {
  explicit State(std::shared_ptr<const Deployment> what)
      : deployment(std::move(what)), settings(model.plan.settings), readings(model.subnet.fabric) {
    reporter.report.tenants.resize(model.policy.tenants.size());
  }

  // Ages every memory, and returns those of these flows, in their order.
  std::vector<SenderMemory*> recall(std::span<const Flow> flows) {
    std::vector<SenderMemory*> out;
    out.reserve(flows.size());
    // Both are in order of key, so one pass merges them.
    auto entry = memories.begin();
    for (const Flow& flow : flows) {
      while (entry != memories.end() && entry->first < flow.key()) entry = age_idle(entry);
      entry = memories.try_emplace(entry, flow.key());
      SenderMemory& memory = (entry++)->second;
      if (memory.timer && ++memory.periods_uncontended > periods_until_rest) memory = {};
      out.push_back(&memory);
    }
    while (entry != memories.end()) entry = age_idle(entry);
    return out;
  }

  // An idle sender keeps its timer for a while, in case it comes back to the same company. A guaranteed one
  // may come back to any. Returns the next entry.
  SenderMemories::iterator age_idle(SenderMemories::iterator entry) {
    SenderMemory& memory = entry->second;
    memory = {.timer = memory.timer, .periods_uncontended = memory.periods_uncontended + 1};
    const bool kept = memory.timer && memory.periods_uncontended <= periods_until_rest &&
                      !model.policy.tenants[entry->first.second].guaranteed();
    return kept ? std::next(entry) : memories.erase(entry);
  }

  std::shared_ptr<const Deployment> deployment;
  const Deployment& model = *deployment;
  Settings settings;
  WatchList watch;
  Readings readings;
  Sightings sightings;
  estimate::RootFinder roots;
  SenderMemories memories;
  Pricer pricer;
  AdapterTuner adapters;
  LaneTuner lanes;
  Reporter reporter;
};

Controller::Controller(std::shared_ptr<const Deployment> deployment) { adopt(std::move(deployment)); }
Controller::~Controller() = default;

void Controller::adopt(std::shared_ptr<const Deployment> deployment) {
  state_ = std::make_unique<State>(std::move(deployment));
}

void Controller::step(const Sweep& sweep) {
  State& s = *state_;
  s.readings.absorb(sweep);
  s.sightings.absorb(sweep, s.model.subnet, s.readings);
  const std::vector<Flow> flows = estimate::estimate_flows(s.model, s.readings, s.sightings);
  s.roots.update(s.model, sweep, s.readings, flows);

  const std::vector<SenderMemory*> memories = s.recall(flows);
  Contention contention(s.model, flows, s.roots.roots());
  judge_demand(s.model, s.readings, contention, memories);
  contention.allocate(s.model);

  adjust_gains(s.model, s.readings, contention, memories);
  for (SenderMemory* memory : memories) memory->settling = std::max(0, memory->settling - 1);
  tune_timers(s.model, s.readings, contention, memories, s.pricer, s.settings);
  s.lanes.tune(s.model, contention, memories, s.settings);
  s.adapters.tune(s.model, s.readings, flows, s.memories, s.settings);

  s.watch = choose_watch_list(s.model, s.readings, s.sightings, contention, s.roots.suspects());
  s.reporter.update(s.model, s.readings, contention, memories, s.roots.loads());
}

std::shared_ptr<const Settings> Controller::settings() const {
  return std::make_shared<const Settings>(state_->settings);
}
Settings Controller::settings_to_leave() const {
  Settings settings = state_->model.plan.settings;
  AdapterTuner(state_->adapters).leave_caps(state_->model, settings);
  return settings;
}
const WatchList& Controller::watch_list() const { return state_->watch; }
std::shared_ptr<const Report> Controller::report() const {
  return std::make_shared<const Report>(state_->reporter.report);
}

}  // namespace ibshare::control
