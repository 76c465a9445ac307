// Plays a scenario with the shipped daemon in charge.
#include <utility>

#include "lab/runner/stage.hpp"
#include "lab/runner/virtual_daemon.hpp"

namespace ibshare::lab {
namespace {

class DaemonRun {
 public:
  explicit DaemonRun(Stage& stage) : stage_(stage), daemon_(stage.config, stage.disk, stage.transport) {
    daemon_.keys = stage.keys;
    daemon_.collecting = false;
    daemon_.before_event = [this](const reconcile::Event& event) { notice(event); };
    daemon_.on_effect = [this](const reconcile::Effect& effect) { notice(effect); };
    daemon_.before_sweep = [this] { begin_step(); };
  }

  Result<> play() {
    IBSHARE_CHECK(put_first_plan_in_place());
    // Time 0 is the start of the first sweep, which gives every counter its baseline.
    daemon_.collecting = true;
    daemon_.run_until([this] { return stage_.begun(); }, std::chrono::hours(2));
    // The step that begins at the very end is seen through.
    daemon_.run_until(stage_.time_of(stage_.scenario.duration) + Duration(1));
    daemon_.collecting = false;
    daemon_.run_until([this] { return daemon_.running() && daemon_.idle(); }, stage_.scenario.period);
    end_step();
    return {};
  }

 private:
  Result<> put_first_plan_in_place() {
    daemon_.set_manager(wire::Manager{.state = wire::ManagerState::master, .version = "ibshare-lab"});
    daemon_.set_subnet(stage_.subnet);
    IBSHARE_CHECK(daemon_.start());
    daemon_.run_until([this] { return synced_ || daemon_.idle(); }, std::chrono::days(365));
    const Status status = daemon_.status();
    if (!synced_)
      return fail({stage_.scenario.file}, status.findings.at(0).what, status.findings.at(0).remedy);
    stage_.note_first_plan(*status.deployment);
    return {};
  }

  void notice(const reconcile::Event& event) {
    const auto* job = std::get_if<runner::Outcome>(&event);
    synced_ |= job != nullptr && job->result && std::holds_alternative<runner::Synced>(*job->result);
  }

  // A restart is over when the new process has a plan, which it shows by asking for counters.
  void notice(const reconcile::Effect& effect) {
    if (const auto* reply = std::get_if<reconcile::Reply>(&effect)) conclude(reply->receipt.result);
    if (std::holds_alternative<wire::Collect>(effect) && std::exchange(restarting_, false)) conclude({});
  }

  void conclude(const Result<>& result) {
    daemon_.at(daemon_.now(), [this, result] {
      stage_.conclude_event(result);
      go_on();
    });
  }

  void go_on() {
    stage_.start_flows(daemon_.status().deployment.get());
    if (const Cue* event = stage_.next_event())
      daemon_.at(stage_.time_of(event->at), [this, event] { perform(*event); });
  }

  void perform(const Cue& event) {
    if (const auto* change = std::get_if<intent::Change>(&event.action)) {
      daemon_.ask(*change);
    } else if (const auto* cable = std::get_if<Unlink>(&event.action)) {
      stage_.unlink(cable->port);
      daemon_.set_subnet(stage_.subnet);
      conclude({});
    } else {
      daemon_.stop();
      restarting_ = true;
      (void)daemon_.start();
    }
  }

  void begin_step() {
    if (!stage_.begun()) {
      stage_.begin();
      return go_on();
    }
    if (stage_.elapsed() > stage_.scenario.duration) return;
    end_step();
    step_began_ = stage_.elapsed();
  }

  void end_step() {
    Outcome& outcome = stage_.outcome;
    const MadCounts& mads = (step_began_ ? outcome.mads.emplace_back() : outcome.setup_mads) =
        std::exchange(stage_.agents.counts(), {});
    if (!step_began_ || !stage_.options.observer || !daemon_.running()) return;
    stage_.options.observer({*step_began_, daemon_.status(), mads, stage_.engine});
  }

  Stage& stage_;
  bool synced_ = false;
  bool restarting_ = false;
  std::optional<Duration> step_began_;
  VirtualDaemon daemon_;
};

}  // namespace

Result<> play_with_daemon(Stage& stage) { return DaemonRun(stage).play(); }

}  // namespace ibshare::lab
