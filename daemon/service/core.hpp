#pragma once

#include <memory>
#include <optional>
#include <set>

#include "service/jobs.hpp"
#include "service/registry.hpp"
#include "service/view.hpp"

namespace ibshare::service {

// What the core asks of the world. No call waits, or calls back.
class Peripherals {
 public:
  virtual ~Peripherals() = default;

  virtual void send(const wire::Collect& collect) = 0;
  virtual void send(const wire::Tables& tables) = 0;
  // Never while another job runs. Its outcome goes to Core::on_outcome().
  virtual void start(Job job) = 0;
  // Cuts the running job short. It still has an outcome.
  virtual void cancel() = 0;
};

// The daemon's decisions, with no socket, thread or MAD. Tell it what happened, then call act().
class Core {
 public:
  // The configuration, the registry, which must be open, and the peripherals must outlive it.
  Core(const Config& config, Registry& registry, Peripherals& peripherals);

  void set_time(Now now) { now_ = now; }
  // An error means that the sender is not to be trusted further.
  Result<> on_message(wire::Message message);
  void on_manager_lost();
  // For example, one of another protocol version.
  void on_plugin_refused(Error why) { plugin_error_ = std::move(why); }
  void on_outcome(Outcome outcome);
  void set_cc_key(mad::Key key) { cc_key_ = key; }
  void reload();
  // Leaves the ports with settings that need no daemon.
  void stop();

  // Does whatever is due. Call it after events, and at least every period.
  void act();
  [[nodiscard]] bool stopped() const { return stopping_ && !running_ && !dirty_; }

  // Fails, saying why, unless this daemon may change the policy now.
  [[nodiscard]] Answer<> may_change() const;
  [[nodiscard]] Registry& registry() { return registry_; }
  // Also while the subnet manager is away, since a job that has ended will not ask again.
  Answer<> remove_tenant(const std::string& name);

  // A dry run, of which one is kept. Its changes arrive with a later outcome.
  struct Preview {
    std::uint64_t ticket = 0;
    std::shared_ptr<const Deployment> deployment;
    std::optional<std::vector<apply::Change>> changes;
  };
  Answer<std::uint64_t> start_preview(const PolicySource& source);
  [[nodiscard]] const Preview& preview() const { return preview_; }

  // Every port has confirmed the current generation and tenants, or has been restored.
  [[nodiscard]] bool confirmed() const;
  [[nodiscard]] View view() const;

 private:
  enum class Mode : std::uint8_t { hands_off, manage, restore };

  // What the job that is running was made from.
  struct Running {
    std::uint64_t revision = 0;
    std::uint64_t ticket = 0;
    bool abandoned = false;
    bool watching = false;
  };

  void on(wire::Manager manager);
  void on(wire::Snapshot snapshot);
  void on(const wire::Rewritten& rewritten);
  Result<> on(const wire::Readings& readings);
  void on_probed(Probed probed);
  void on_synced(const apply::SyncReport& report, const Running& job, Duration took);
  void record_rates();
  void forget_subnet();
  void abandon_job();

  void keep_registry();
  void follow_registry();
  void revise();
  void direct_plugin();
  std::optional<Job> next_job();
  SyncJob sync_job();
  void update_state();
  [[nodiscard]] Findings gather_findings() const;
  [[nodiscard]] bool measuring() const;
  [[nodiscard]] State judge() const;
  [[nodiscard]] wire::Collect collect_orders() const;
  [[nodiscard]] bool master() const { return manager_ && manager_->state == wire::ManagerState::master; }
  // The site is the subnet as the manager last described it, and we are the one to look after it.
  [[nodiscard]] bool ready() const { return serial_ != 0 && !unprobed_ && site_ && registry_.in_charge(); }
  [[nodiscard]] bool due(TimePoint when) const { return now_.steady >= when; }

  const Config& config_;
  Registry& registry_;
  Peripherals& peripherals_;
  Now now_;
  mad::Key cc_key_{};

  std::optional<wire::Manager> manager_;
  std::uint64_t serial_ = 0;  // of the manager's current snapshot; 0 without one
  std::shared_ptr<const Subnet> unprobed_;
  std::shared_ptr<const Subnet> site_;
  bool start_over_ = true;
  bool plan_wanted_ = false;

  std::shared_ptr<const Deployment> deployment_;
  std::unique_ptr<control::Controller> controller_;
  Mode mode_ = Mode::hands_off;

  // The revision counts the reasons to confirm every port anew; the controller's adjustments are none.
  std::uint64_t revision_ = 1;
  std::uint64_t synced_revision_ = 0;
  bool dirty_ = false;
  bool stopping_ = false;
  std::set<PortKey> rewritten_;
  std::vector<apply::Unconfirmed> unconfirmed_;
  std::optional<Running> running_;
  Preview preview_;

  // What the plugin has been told on this connection.
  enum class Told : std::uint8_t { nothing, no_tables, tables, confirmed_tables };
  Told told_ = Told::nothing;
  std::optional<wire::Collect> collect_sent_;

  TimePoint next_attempt_{};  // at the local port, after it failed
  TimePoint next_probe_{};
  TimePoint next_read_back_{};
  TimePoint next_watch_{};
  TimePoint next_upkeep_{};
  TimePoint next_plan_retry_{};

  std::optional<Error> plugin_error_;
  std::optional<Error> lock_error_;
  std::optional<Error> port_error_;
  std::optional<Error> originals_error_;
  std::vector<Error> originals_damage_;
  Findings findings_;
  State state_ = State::waiting;
  WriterStatistics writer_;
  CollectorStatistics collector_;
  RateHistory rates_;
};

}  // namespace ibshare::service
