#include "control/controller.hpp"

#include "control/adapters.hpp"
#include "control/demand.hpp"
#include "control/lane_weights.hpp"
#include "control/limiters.hpp"
#include "control/reporter.hpp"
#include "control/timers.hpp"
#include "control/watch.hpp"
#include "estimate/traffic.hpp"

namespace ibshare::control {

struct Controller::State {
  explicit State(std::shared_ptr<const Deployment> first)
      : model(std::move(first)), readings(model->subnet.fabric), totals(model->policy.tenants.size()) {}

  void find_flows(const Deployment& deployment, std::vector<Flow> earlier) {
    estimate::Attribution now = estimate::attribute(deployment, readings, sightings);
    totals = std::move(now.totals);
    flows =
        estimate::estimate_flows(deployment, readings, sightings, std::move(now.flows), std::move(earlier));
  }

  // From the flows to the settings, the watch list and the report.
  void decide(bool replanned, bool settings_held = false) {
    const std::vector<SenderMemory*> senders = recall(flows, memories, model->policy, replanned ? 0 : 1);
    Contention contention(*model, flows, limiters.with_tight_links(*model, readings, flows, roots.roots()),
                          replanned);
    if (!replanned) judge_demand(*model, readings, contention, senders);
    if (!replanned) limiters.judge_demand(readings, flows, senders);
    contention.allocate(*model, senders);
    for (std::size_t i = 0; i < flows.size(); ++i) readings.expect(flows[i].port, contention.grants[i].rate);
    if (!replanned) adjust_gains(*model, readings, contention, senders);

    Adjustments wanted;
    limiters.tune(*model, readings, contention, senders, settings_held, wanted);
    tune_timers(*model, readings, contention, senders, pricer, wanted);
    lanes.tune(*model, contention, senders, wanted);
    adapters.tune(*model, readings, contention, memories, wanted);
    if (replanned || wanted != adjustments) {
      adjustments = std::move(wanted);
      auto next = std::make_shared<const Settings>(adjustments.over(model->plan.settings));
      if (!settings || *next != *settings) settings = std::move(next);
    }
    watch = choose_watch_list(*model, readings, sightings, contention, senders, roots.suspects());
    Report next = reporter.describe(*model, readings, contention, senders, totals, roots.loads());
    next.limited_ports = adjustments.limits.size();
    next.limiter_fault = limiters.trial().fault();
    report = std::make_shared<const Report>(std::move(next));
  }

  std::shared_ptr<const Deployment> model;
  Readings readings;
  Sightings sightings;
  std::vector<Flow> flows;
  ByTenant<Range> totals;
  estimate::RootFinder roots;
  SenderMemories memories;
  Pricer pricer;
  AdapterTuner adapters;
  LaneTuner lanes;
  Limiters limiters;
  Reporter reporter;
  Adjustments adjustments;
  std::shared_ptr<const Settings> settings;
  WatchList watch;
  std::shared_ptr<const Report> report;
};

Controller::Controller(std::shared_ptr<const Deployment> deployment)
    : state_(std::make_unique<State>(std::move(deployment))) {
  state_->decide(true);
}
Controller::~Controller() = default;

void Controller::adopt(std::shared_ptr<const Deployment> deployment) {
  State& s = *state_;
  const Renumbering ids(*s.model, *deployment);
  s.sightings.carry(ids);
  if (deployment->site == s.model->site) {
    estimate::carry_flows(ids, s.flows);
    s.totals = estimate::attribute(*deployment, s.readings, s.sightings).totals;
  } else {
    s.readings.carry(ids);
    s.roots.carry(ids);
    s.find_flows(*deployment, {});
  }
  ids.carry(s.memories);
  s.pricer.carry(ids);
  s.lanes.carry(ids);
  s.limiters.carry(ids);
  s.adapters.carry(ids);
  s.reporter.carry(ids);
  s.model = std::move(deployment);
  s.decide(true);
}

void Controller::step(const Sweep& sweep, bool settings_held) {
  State& s = *state_;
  s.readings.absorb(sweep);
  s.sightings.absorb(sweep, s.model->subnet, s.readings);
  s.find_flows(*s.model, std::move(s.flows));
  s.roots.update(*s.model, sweep, s.readings, s.flows);
  s.decide(false, settings_held);
}

std::shared_ptr<const Settings> Controller::settings() const { return state_->settings; }
Settings Controller::settings_to_leave() const {
  Adjustments caps = AdapterTuner(state_->adapters).caps_alone(*state_->model);
  state_->limiters.caps_alone(*state_->model, caps);
  return caps.over(state_->model->plan.settings);
}
const WatchList& Controller::watch_list() const { return state_->watch; }
std::shared_ptr<const Report> Controller::report() const { return state_->report; }

}  // namespace ibshare::control
