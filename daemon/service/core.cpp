#include "service/core.hpp"

#include <algorithm>
#include <cmath>

#include "service/preflight.hpp"

namespace ibshare::service {

Core::Core(const Config& config, Registry& registry, Peripherals& peripherals)
    : config_(config), registry_(registry), peripherals_(peripherals) {}

void Core::reload() {
  registry_.reread_file();
  plan_wanted_ = true;
}

void Core::stop() {
  if (std::exchange(stopping_, true)) return;
  // An unfinished sync is left for the next start: every port is sound at every step.
  dirty_ = mode_ == Mode::manage && synced_revision_ != 0;
  if (running_ && !dirty_) {
    running_->abandoned = true;
    peripherals_.cancel();
  }
}

void Core::act() {
  if (!stopping_) keep_registry();
  follow_registry();
  if (stopping_ && mode_ != Mode::manage) dirty_ = false;
  direct_plugin();
  if (!running_) {
    if (auto job = next_job()) {
      running_ = Running{revision_, preview_.ticket, false, std::holds_alternative<WatchJob>(*job)};
      peripherals_.start(std::move(*job));
    }
  }
  update_state();
}

void Core::keep_registry() {
  const bool upkeep = due(next_upkeep_);
  if (upkeep) next_upkeep_ = now_.steady + std::chrono::seconds(1);
  if (serial_ == 0) {
    // A job that is being cut short may still store originals.
    if (!running_ || running_->watching) registry_.release();
    if (upkeep && manager_ && manager_->state == wire::ManagerState::standby) registry_.refresh();
    return;
  }
  if (!registry_.in_charge() && (upkeep || !lock_error_)) {
    const auto taken = registry_.take_over();
    lock_error_ = taken ? std::nullopt : std::optional(taken.error());
  }
  if (!ready()) return;
  const auto unix_time = static_cast<std::int64_t>(now_.unix_time);
  if (std::exchange(plan_wanted_, false) || (registry_.unfinished() && due(next_plan_retry_))) {
    registry_.plan_for(site_, {"ibshared", unix_time});
    next_plan_retry_ = now_.steady + std::chrono::seconds(5);
  }
  if (upkeep) registry_.expire(unix_time);
}

void Core::revise() {
  ++revision_;
  dirty_ = true;
}

void Core::follow_registry() {
  if (deployment_ != registry_.deployment()) {
    controller_.reset();
    const auto previous = std::exchange(deployment_, registry_.deployment());
    if (!deployment_ || !previous || previous->site != deployment_->site) unconfirmed_.clear();
    if (deployment_) {
      controller_ = std::make_unique<control::Controller>(deployment_);
      std::erase_if(rates_, [&](const auto& entry) {
        return entry.first != "default" && !deployment_->plan.sls.contains(entry.first);
      });
    }
    if (told_ != Told::no_tables) told_ = Told::nothing;
    revise();
  }

  Mode mode = registry_.generation().managing ? Mode::manage : Mode::restore;
  const auto blocked = [&] {
    return std::ranges::any_of(check_manager(*manager_, config_), &Finding::blocks_writes);
  };
  if (!ready() || !deployment_ || deployment_->site != site_ || config_.observe || blocked())
    mode = Mode::hands_off;
  if (mode == mode_) return;
  if (mode_ != Mode::hands_off) abandon_job();
  mode_ = mode;
  if (!stopping_) revise();
}

wire::Collect Core::collect_orders() const {
  return {.serial = serial_,
          .period = config_.period,
          .watch = controller_->watch_list(),
          .managers = site_->survey.managers,
          .cc = config_.cc,
          .clear_wait_counters = config_.clear_wait_counters && mode_ == Mode::manage,
          .cc_key = raw(cc_key_),
          .pace = config_.pace};
}

void Core::direct_plugin() {
  if (!config_.plugin || !manager_) return;
  // On standby too, or a failover would bring back the tables that a restore has removed.
  if (!registry_.generation().managing && !config_.observe && told_ != Told::no_tables) {
    peripherals_.send(wire::Tables{});
    told_ = Told::no_tables;
  }
  if (!ready() || !deployment_ || deployment_->site != site_) return;
  if (wire::Collect orders = collect_orders(); orders != collect_sent_) {
    peripherals_.send(orders);
    collect_sent_ = std::move(orders);
  }
  // Not before a sync has stored the originals, which OpenSM would overwrite with these.
  if (mode_ != Mode::manage || synced_revision_ != revision_ || originals_error_) return;
  const Told wanted = unconfirmed_.empty() ? Told::confirmed_tables : Told::tables;
  if (told_ >= wanted) return;
  // The plan's tables, not the controller's: these are the ones to hold if the daemon dies.
  wire::Tables tables = wire::tables_of(deployment_->subnet.fabric, deployment_->plan.settings);
  tables.confirmed = unconfirmed_.empty();
  peripherals_.send(tables);
  told_ = wanted;
}

std::optional<Job> Core::next_job() {
  if (stopping_) return dirty_ ? std::optional<Job>(sync_job()) : std::nullopt;
  if (!due(next_attempt_)) return std::nullopt;
  if (unprobed_ && registry_.in_charge()) return ProbeJob{unprobed_, manager_->port_guid, start_over_};
  if (ready() && preview_.deployment && !preview_.changes) return PreviewJob{preview_.deployment};
  if (ready() && !site_->survey.unanswered.empty() && due(next_probe_)) {
    return ProbeJob{site_, manager_->port_guid, false};
  }
  if (mode_ != Mode::hands_off && dirty_) return sync_job();
  if (!config_.plugin && due(next_watch_)) {
    next_watch_ = now_.steady + config_.period;
    const bool wanted = ready() && deployment_ && deployment_->site == site_;
    return wanted ? WatchJob{site_, collect_orders()} : WatchJob{};
  }
  const bool unfinished = mode_ == Mode::restore && !unconfirmed_.empty();
  if ((mode_ == Mode::manage || unfinished) && due(next_read_back_)) return sync_job();
  return std::nullopt;
}

SyncJob Core::sync_job() {
  SyncJob job{.site = site_, .rewritten = {rewritten_.begin(), rewritten_.end()}};
  rewritten_.clear();
  dirty_ = false;
  if (mode_ == Mode::manage) {
    // Without counters, a ceiling would outlast the contention that it was set for.
    job.settings = stopping_ || !measuring() ? controller_->settings_to_leave() : *controller_->settings();
  }
  // Not while someone may be waiting for a new plan to be confirmed.
  if (!stopping_ && synced_revision_ == revision_ && due(next_read_back_)) {
    job.read_back_mads =
        static_cast<std::size_t>(std::ceil(config_.read_back_rate * seconds(config_.period)));
    next_read_back_ = now_.steady + config_.period;
  }
  return job;
}

bool Core::confirmed() const {
  return mode_ != Mode::hands_off && synced_revision_ == revision_ && unconfirmed_.empty() &&
         !originals_error_ && site_->survey.unanswered.empty();
}

Answer<> Core::may_change() const {
  if (config_.observe) return refuse("ibshared runs with --observe", "restart it without, to make changes");
  if (state_ == State::standby) {
    return refuse("this daemon is on standby", "make the change beside the master subnet manager");
  }
  if (lock_error_) return refuse(*lock_error_);
  // While a new snapshot is being probed, the last site will do.
  if (stopping_ || serial_ == 0 || !site_ || !registry_.in_charge()) {
    return refuse("ibshared does not know the subnet yet, so it cannot check the change",
                  "see 'ibshare status', and try again");
  }
  return {};
}

Answer<> Core::remove_tenant(const std::string& name) {
  if (config_.observe || state_ == State::standby) return may_change();
  if (const auto taken = registry_.take_over(); !taken) return refuse(taken.error());
  return registry_.remove_tenant(name);
}

Answer<std::uint64_t> Core::start_preview(const PolicySource& source) {
  if (!config_.observe || !ready()) {
    if (auto allowed = may_change(); !allowed) return tl::unexpected(allowed.error());
  }
  return registry_.try_policy(source).map([&](std::shared_ptr<const Deployment> deployment) {
    preview_ = {preview_.ticket + 1, std::move(deployment)};
    return preview_.ticket;
  });
}

}  // namespace ibshare::service
