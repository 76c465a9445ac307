// Plays a scenario without the daemon. The baselines that need a plan get theirs from the daemon's registry,
// so they accept and refuse the same changes.
#include <utility>

#include "apply/writer.hpp"
#include "discover/probe.hpp"
#include "intent/registry.hpp"
#include "lab/runner/baselines.hpp"
#include "lab/runner/stage.hpp"

namespace ibshare::lab {
namespace {

class BaselineRun {
 public:
  explicit BaselineRun(Stage& stage)
      : stage_(stage),
        control_(stage.options.control),
        mads_(stage.transport, stage.config.pace),
        writer_(mads_),
        registry_(stage.config, stage.disk),
        reservation_(stage.scenario, stage.engine) {
    mads_.set_keys(stage.keys);
  }

  Result<> play() {
    if (control_ != Control::none) {
      IBSHARE_CHECK(registry_.open());
      IBSHARE_CHECK(follow_subnet());
      stage_.note_first_plan(*deployment_);
      write_tables();
    }
    stage_.outcome.setup_mads = std::exchange(stage_.agents.counts(), {});
    stage_.begin();
    start_flows();
    while (const Cue* event = stage_.next_event()) {
      run_until(event->at);
      perform(*event);
      start_flows();
      write_tables();
    }
    run_until(stage_.scenario.duration);
    return {};
  }

 private:
  Result<> follow_subnet() {
    stage_.subnet.survey = prober_.probe(stage_.subnet.fabric);
    auto site = std::make_shared<const Subnet>(stage_.subnet);
    writer_.set_fabric(site->fabric, site->survey);
    site_ = std::move(site);
    return order(intent::Upkeep{});
  }

  Result<> order(const intent::Change& change) {
    const intent::Receipt receipt =
        registry_.run({change, "lab", {stage_.transport.now()}, intent::Role::master, site_});
    if (!receipt.intent->deployment) {
      const Finding& why = receipt.intent->findings.back();
      return fail({stage_.scenario.file}, why.what, why.remedy);
    }
    deployment_ = receipt.intent->deployment;
    return receipt.result;
  }

  void perform(const Cue& event) {
    const auto* change = std::get_if<intent::Change>(&event.action);
    if (const auto* cable = std::get_if<Unlink>(&event.action)) {
      stage_.unlink(cable->port);
      stage_.conclude_event(deployment_ ? follow_subnet() : Result<>());
    } else if (change != nullptr && deployment_) {
      stage_.conclude_event(order(*change));
    } else {
      stage_.ignore_event();
    }
  }

  void write_tables() {
    if (control_ == Control::static_table) writer_.sync(fabric_wide_settings(*deployment_));
  }

  void start_flows() {
    if (control_ != Control::reservation) return stage_.start_flows(deployment_.get());
    for (const FlowGroup* group : stage_.flows_due()) reservation_.add(*group);
    reservation_.reserve(*deployment_);
  }

  void run_until(Duration end) {
    while (stage_.elapsed() < end) {
      const Duration next = control_ == Control::reservation ? Duration(reservation_.pace() / 1000) : end;
      stage_.transport.wait_until(
          stage_.time_of(std::min({next, end, stage_.elapsed() + stage_.scenario.period})));
    }
  }

  Stage& stage_;
  Control control_;
  std::shared_ptr<const Subnet> site_;
  std::shared_ptr<const Deployment> deployment_;
  mad::Engine mads_;
  discover::Prober prober_{mads_};
  apply::Writer writer_;
  intent::Registry registry_;
  Reservation reservation_;
};

}  // namespace

Result<> play_with_baseline(Stage& stage) { return BaselineRun(stage).play(); }

}  // namespace ibshare::lab
