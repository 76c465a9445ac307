#include "lab/runner/run.hpp"

#include <numeric>
#include <utility>

#include "apply/writer.hpp"
#include "collect/collector.hpp"
#include "discover/probe.hpp"
#include "formats/text.hpp"
#include "lab/runner/baselines.hpp"
#include "lab/runner/recorder.hpp"
#include "lab/runner/virtual_transport.hpp"
#include "policy/members.hpp"

namespace ibshare::lab {
namespace {

// A scenario's period stands for the daemon's 500 ms, so the times that go with it shrink in proportion.
Duration scaled(const Scenario& scenario, Duration real) {
  return std::chrono::duration_cast<Duration>(real * (seconds(scenario.period) / 0.5));
}

Faults faults_of(const Scenario& scenario) {
  Faults faults = scenario.faults;
  faults.latency = faults.latency.value_or(scaled(scenario, std::chrono::microseconds(500)));
  return faults;
}

Duration mad_timeout(const Scenario& scenario) {
  return std::max(scaled(scenario, std::chrono::milliseconds(200)), *faults_of(scenario).latency * 16);
}

class ScenarioRun {
 public:
  ScenarioRun(const Scenario& scenario, const RunOptions& options)
      : scenario_(scenario),
        options_(options),
        subnet_{scenario.fabric,
                scenario.routes.tables.empty() ? balanced_shortest_paths(scenario.fabric) : scenario.routes},
        engine_(subnet_.fabric, subnet_.routes, scenario.hardware, scenario.seed),
        agents_(engine_, scenario.firmware, faults_of(scenario), scenario.seed),
        recorder_(scenario, engine_, agents_),
        transport_(engine_, agents_,
                   [this](TimePoint now) {
                     if (time_zero_) recorder_.advance_to(now - *time_zero_);
                   }),
        mads_(transport_, {.max_rate = 50'000 / seconds(scenario.period), .timeout = mad_timeout(scenario)}),
        writer_(mads_) {
    mads_.set_keys(
        {.m_key = mad::Key{scenario.firmware.m_key}, .cc_key = mad::Key{scenario.firmware.cc_key}});
  }

  Result<Outcome> run() {
    if (options_.control == Control::none) {
      for (const FlowGroup& group : scenario_.flows) add_flows(group, scenario_.unmanaged_sl(group));
      run_periods([](Duration) {});
    } else {
      IBSHARE_CHECK(make_plan());
      const Deployment& model = *deployment_;
      if (options_.control == Control::ibshare) run_ibshare();
      if (options_.control == Control::reservation) run_reservation(model);
      if (options_.control == Control::static_table) run_static(model);
    }
    outcome_.series = recorder_.series();
    outcome_.verdicts = recorder_.verdicts();
    outcome_.totals = engine_.totals();
    outcome_.peak_buffer_bytes = engine_.peak_buffer_bytes();
    return std::move(outcome_);
  }

 private:
  Result<> make_plan() {
    if (!scenario_.policy) {
      return fail({scenario_.file}, "there is no policy to enforce", "add `policy`, or use --control none");
    }
    subnet_.survey = discover::Prober(mads_).probe(subnet_.fabric);
    writer_.set_fabric(subnet_.fabric, subnet_.survey);
    IBSHARE_TRY(planned, plan::deploy(std::make_shared<const Subnet>(subnet_), *scenario_.policy));
    deployment_ = std::make_shared<const Deployment>(std::move(planned));
    outcome_.warnings = deployment_->members.warnings;
    if (auto fits = plan::admit(*deployment_); !fits) outcome_.warnings.push_back(fits.error());
    return {};
  }

  [[nodiscard]] Sl planned_sl(const FlowGroup& group) const {
    const TenantId tenant = scenario_.find_tenant(group.tenant).value_or(policy::default_tenant);
    return group.sl.value_or(deployment_->plan.tenants[tenant].sl);
  }

  void add_flows(const FlowGroup& group, Sl sl) {
    for (const Flow& flow : scenario_.expand(group, sl)) engine_.add_flow(flow);
  }

  void run_static(const Deployment& model) {
    writer_.sync(fabric_wide_settings(model));
    for (const FlowGroup& group : scenario_.flows) add_flows(group, planned_sl(group));
    run_periods([](Duration) {});
  }

  void run_reservation(const Deployment& model) {
    Reservation reservation(scenario_, model, engine_);
    for (Duration time{}; time < scenario_.duration;) {
      time = std::min(Duration(reservation.pace() / 1000), scenario_.duration);
      recorder_.advance_to(time);
      if (options_.progress) options_.progress(time);
    }
  }

  void run_ibshare() {
    control::Controller controller(deployment_);
    collect::Collector collector(mads_, {.patience = mad_timeout(scenario_)});
    collector.set_fabric(subnet_.fabric, subnet_.survey.managers);
    writer_.sync(*controller.settings());
    collector.sweep(controller.watch_list());
    for (const FlowGroup& group : scenario_.flows) add_flows(group, planned_sl(group));
    run_periods([&](Duration at) {
      const Sweep sweep = collector.sweep(controller.watch_list());
      controller.step(sweep);
      writer_.sync(*controller.settings());
      outcome_.mads.push_back(std::exchange(agents_.counts(), {}));
      if (options_.observer)
        options_.observer({at, deployment_, sweep, controller, outcome_.mads.back(), engine_});
    });
  }

  // Starts the clock, and calls `step` at the end of each period that the step before has not overrun.
  void run_periods(const std::function<void(Duration)>& step) {
    outcome_.setup_mads = std::exchange(agents_.counts(), {});
    time_zero_ = transport_.now();
    for (Duration end = scenario_.period; end <= scenario_.duration; end += scenario_.period) {
      if (transport_.now() > *time_zero_ + end) continue;
      transport_.wait_until(*time_zero_ + end);
      step(end);
      if (options_.progress) options_.progress(end);
    }
    transport_.wait_until(*time_zero_ + scenario_.duration);
  }

  const Scenario& scenario_;
  const RunOptions& options_;
  Subnet subnet_;
  Engine engine_;
  Agents agents_;
  Recorder recorder_;
  std::optional<TimePoint> time_zero_;
  VirtualTransport transport_;
  mad::Engine mads_;
  apply::Writer writer_;
  std::shared_ptr<const Deployment> deployment_;
  Outcome outcome_;
};

}  // namespace

std::string_view to_string(Control control) {
  constexpr std::array<std::string_view, 4> names{"ibshare", "none", "reservation", "static"};
  return names[raw(control)];
}

Gbps Series::mean() const {
  return std::accumulate(gbps.begin(), gbps.end(), 0.0) / static_cast<double>(gbps.size());
}

Gbps Outcome::total() const {
  Gbps sum = 0;
  for (const Series& one : series) sum += one.mean();
  return sum;
}

bool Outcome::passed() const { return std::ranges::all_of(verdicts, &Verdict::passed); }

Result<Outcome> run_scenario(const Scenario& scenario, const RunOptions& options) {
  return ScenarioRun(scenario, options).run();
}

}  // namespace ibshare::lab
