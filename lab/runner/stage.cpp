#include "lab/runner/stage.hpp"

#include <fmt/core.h>

#include "formats/text.hpp"
#include "formats/values.hpp"
#include "intent/store.hpp"

namespace ibshare::lab {
namespace {

// A scenario's period stands for the daemon's, so the times that go with it shrink in proportion.
double speed_up(const Scenario& scenario) { return seconds(Config().period) / seconds(scenario.period); }

Duration shrunk(const Scenario& scenario, Duration real) {
  return std::chrono::round<Duration>(real / speed_up(scenario));
}

Faults faults_of(const Scenario& scenario) {
  constexpr std::chrono::microseconds firmware_takes{500};
  Faults faults = scenario.faults;
  faults.latency = faults.latency.value_or(shrunk(scenario, firmware_takes));
  return faults;
}

Config config_for(const Scenario& scenario) {
  Config config{.policy_file = scenario.policy_source.file, .period = scenario.period};
  config.rate_limiters = scenario.hardware.rate_limiters;
  config.read_back_rate *= speed_up(scenario);
  config.pace.max_rate *= speed_up(scenario);
  // As an operator would raise it for slow devices.
  config.pace.timeout = std::max(shrunk(scenario, config.pace.timeout), *faults_of(scenario).latency * 16);
  return config;
}

}  // namespace

Stage::Stage(const Scenario& played, const RunOptions& chosen)
    : scenario(played),
      options(chosen),
      subnet{scenario.fabric,
             scenario.routes.tables.empty() ? balanced_shortest_paths(scenario.fabric) : scenario.routes,
             scenario.partitions,
             {},
             scenario.site_sls},
      engine(subnet.fabric, subnet.routes, scenario.hardware, scenario.seed),
      agents(engine, scenario.firmware, faults_of(scenario), scenario.seed),
      transport(engine, agents, [this](TimePoint /*now*/) { keep_up(); }),
      config(config_for(scenario)),
      keys{.m_key = mad::Key{scenario.firmware.m_key}, .cc_key = mad::Key{scenario.firmware.cc_key}},
      recorder_(scenario, engine, agents) {
  if (!scenario.virtual_ports.empty())
    disk.files[config.virtual_ports_file = "opensm-virtualization.dump"] = scenario.virtual_ports;
  // Stored as accepted earlier, a policy runs even if it does not fit, as it would after a failure.
  disk.files[config.policy_file] = scenario.policy_source.text;
  (void)intent::Store(disk, config.state_dir)
      .write({.number = 1, .revision = 1, .policy = scenario.policy_source});
}

void Stage::keep_up() {
  if (!zero_) return;
  recorder_.advance_to(elapsed());
  if (!options.progress || elapsed() < progress_shown_ + scenario.period) return;
  options.progress(progress_shown_ = std::min(elapsed(), scenario.duration));
}

void Stage::note_first_plan(const Deployment& deployment) {
  outcome.warnings = deployment.members.warnings;
  if (auto fits = plan::admit(deployment); !fits) outcome.warnings.push_back(fits.error());
  // The daemon makes its policy's path absolute.
  for (Error& warning : outcome.warnings) warning.where.file = scenario.policy_source.file;
}

const Cue* Stage::next_event() const {
  return outcome.events.size() < scenario.events.size() ? &scenario.events[outcome.events.size()] : nullptr;
}

void Stage::conclude_event(const Result<>& result) {
  const Cue& event = *next_event();
  outcome.events.push_back({result ? Fate::done : Fate::refused, result ? "" : result.error().text()});
  if (result) return;
  outcome.warnings.push_back(
      {event.where, fmt::format("{} was refused: {}", printable(event.label), result.error().text())});
}

void Stage::ignore_event() { outcome.events.push_back({Fate::ignored}); }

std::vector<const FlowGroup*> Stage::flows_due() const {
  const Duration from = outcome.events.empty() ? Duration{} : scenario.events[outcome.events.size() - 1].at;
  const Duration until = next_event() != nullptr ? next_event()->at : Duration::max();
  std::vector<const FlowGroup*> due;
  for (const FlowGroup& group : scenario.flows) {
    if (group.start >= from && group.start < until) due.push_back(&group);
  }
  return due;
}

void Stage::start_flows(const Deployment* deployment) {
  for (const FlowGroup* group : flows_due()) {
    Sl sl = scenario.unmanaged_sl(*group);
    const PathSls paths =
        deployment != nullptr && group->path_sl ? PathSls::of(plan::path_rules(*deployment)) : PathSls();
    if (deployment != nullptr && !group->sl && !group->path_sl) {
      const auto planned = deployment->plan.sls.find(group->tenant);
      sl = planned != deployment->plan.sls.end() ? planned->second : Sl{0};
      if (planned == deployment->plan.sls.end()) {
        outcome.warnings.push_back(
            {{scenario.file},
             fmt::format("there is no tenant {} at {}, so its flow sends on SL 0",
                         formats::quote(group->tenant), formats::format_duration(group->start)),
             "start the flow while the tenant is there"});
      }
    }
    for (Flow flow : scenario.expand(*group, sl)) {
      flow.sl = paths.between(subnet.fabric[flow.from].guid, subnet.fabric[flow.to].guid).value_or(sl);
      engine.add_flow(flow);
    }
  }
}

void Stage::unlink(PortId port) {
  engine.set_link(port, false);
  subnet.fabric.disconnect(port);
  subnet.routes = balanced_shortest_paths(subnet.fabric);
  for (const NodeId node : subnet.fabric.switches())
    engine.set_routes(node, Lid{0}, subnet.routes.tables[node]);
}

// A long wait alone proves nothing: far from the root of a large incast, a port's turn takes many periods.
bool Stage::drains() {
  engine.stop_flow(engine.all_flows());
  const Totals& totals = engine.totals();
  for (std::uint64_t hops = 0; std::exchange(hops, totals.hops) != totals.hops;)
    engine.run_until(engine.now() + picos(std::chrono::milliseconds(10)));
  return totals.injected == totals.delivered + totals.dropped;
}

Outcome Stage::finish() && {
  while (next_event() != nullptr) conclude_event(fail({}, "the run ended first", "make `duration` longer"));
  outcome.series = recorder_.series();
  outcome.verdicts = recorder_.verdicts();
  outcome.totals = engine.totals();
  outcome.peak_buffer_bytes = engine.peak_buffer_bytes();
  outcome.deadlocked = !drains();
  if (outcome.deadlocked) {
    outcome.warnings.push_back({{scenario.file},
                                "some packets were stuck for good, as in a credit loop",
                                "give routes that have none"});
  }
  return std::move(outcome);
}

}  // namespace ibshare::lab
