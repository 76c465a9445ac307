#pragma once

#include <deque>
#include <optional>
#include <set>

#include "control/controller.hpp"
#include "reconcile/drift.hpp"
#include "reconcile/events.hpp"
#include "reconcile/status.hpp"

namespace ibshare::reconcile {

// The daemon's decisions, with no socket, thread, clock, disk or MAD: the same events give the same effects.
class Core {
 public:
  // The configuration must outlive it. `opened` is what the registry gave on opening.
  Core(const Config& config, intent::Receipt opened);

  // Takes note, and returns whatever is then due, to be done in this order.
  std::vector<Effect> handle(Event event, Now now);
  // Cheap, since all that is large is shared.
  [[nodiscard]] Status status() const;
  [[nodiscard]] bool stopped() const { return stopping_ && !job_ && !order_ && !dirty_; }

 private:
  enum class Mode : std::uint8_t { hands_off, manage, restore };

  // What the job that is running was made from.
  struct Running {
    std::uint64_t epoch = 0;
    intent::Revision revision = 0;
    std::uint64_t preview = 0;
    bool watching = false;
    bool abandoned = false;
  };

  // core_events.cpp: what it learns
  static void on(Tick /*tick*/) {}
  void on(wire::Message message);
  void on(wire::Manager manager);
  void on(wire::Snapshot snapshot);
  void on(const wire::Rewritten& rewritten);
  void on(const wire::Readings& readings);
  void on(ManagerLost lost);
  void on(PluginRefused refused) { plugin_error_ = std::move(refused.why); }
  void on(NewKeys keys);
  void on(Request request) { requests_.push_back(std::move(request)); }
  void on(Withdrawn withdrawn);
  void on(intent::Receipt receipt);
  void on(runner::Outcome outcome);
  void on(Stop stop);
  void on_probed(runner::Probed probed);
  void on_synced(runner::Synced synced, const Running& job, Duration took);
  void on_watched(runner::Watched watched);
  void on_named(runner::Named named);
  void recheck(runner::Recheck why);
  void note_revision(const intent::Receipt& receipt);
  void record_rates();
  void forget_subnet();
  void abandon_job();

  // core.cpp: what it does
  void follow_intent();
  void start_order();
  void choose_companions();
  [[nodiscard]] Result<> may_start(const intent::Change& change) const;
  void direct_plugin();
  [[nodiscard]] wire::Collect collect_orders() const;
  std::optional<runner::Job> next_job();
  runner::SyncJob sync_job();
  void unsettle();

  // core_state.cpp: what it says about itself
  void update_state();
  [[nodiscard]] Findings gather_findings() const;
  [[nodiscard]] State judge() const;
  [[nodiscard]] bool measuring() const;
  [[nodiscard]] bool confirmed() const;

  [[nodiscard]] intent::Role role() const;
  // The site is the subnet as the manager last described it, and we are the one to look after it.
  [[nodiscard]] bool ready() const { return serial_ != 0 && !unprobed_ && site_ && in_charge_; }
  [[nodiscard]] bool planned() const {
    return ready() && status_.deployment && status_.deployment->site == site_;
  }
  [[nodiscard]] bool manager_at_work() const { return activity_ >= discover::Activity::sweeping; }
  [[nodiscard]] bool due(TimePoint when) const { return status_.now.steady >= when; }
  void log(Level level, std::string text) { effects_.emplace_back(Log{level, std::move(text)}); }

  const Config& config_;
  Status status_;  // all but what status() works out
  std::vector<Effect> effects_;
  NewKeys keys_;

  std::uint64_t serial_ = 0;  // of the manager's current snapshot; 0 without one
  std::shared_ptr<const Subnet> unprobed_;
  std::shared_ptr<const Subnet> site_;
  bool start_over_ = true;

  std::deque<Request> requests_;
  std::optional<Request> order_;                                     // under way
  std::vector<Request> companions_;                                  // of that
  std::pair<intent::Role, std::shared_ptr<const Subnet>> registry_;  // what the last order told it
  bool in_charge_ = false;

  std::optional<control::Controller> controller_;
  Mode mode_ = Mode::hands_off;
  // The epoch counts the reasons to confirm every port anew; the controller's adjustments are none.
  std::uint64_t epoch_ = 1;
  std::uint64_t synced_epoch_ = 0;
  bool dirty_ = false;
  bool stopping_ = false;
  std::set<PortKey> rewritten_;
  std::optional<Running> job_;
  Suspects suspects_;
  discover::Activity activity_ = discover::Activity::quiet;  // the manager's, without the plugin
  runner::Recheck recheck_ = runner::Recheck::none;
  std::map<Guid, runner::Named::Change> late_names_;  // that the manager's snapshots do not have yet

  // What the plugin should have, and what it has been told on this connection.
  std::shared_ptr<const wire::Tables> tables_;
  std::shared_ptr<const wire::Tables> tables_sent_;
  std::optional<wire::Collect> collect_sent_;

  TimePoint next_attempt_{};  // at the local port, after it failed
  TimePoint next_probe_{};
  Duration probe_pause_{};
  TimePoint next_read_back_{};
  Duration read_back_pause_{};
  TimePoint next_watch_{};
  TimePoint next_names_{};
  TimePoint next_upkeep_{};

  std::optional<Error> plugin_error_;
  std::optional<Error> port_error_;
  std::optional<Error> qos_policy_error_;
  std::vector<Error> originals_damage_;
};

}  // namespace ibshare::reconcile
