// What the core does. core_events.cpp has what it learns.
#include "reconcile/core.hpp"

#include <algorithm>
#include <cmath>

#include "reconcile/preflight.hpp"

namespace ibshare::reconcile {

// A member matches nothing, or is a pattern, which may always match more.
static bool awaits_names(const Deployment& deployment) {
  const auto pattern = [](const policy::Member& member) {
    return member.text.find_first_of("*?") != std::string::npos;
  };
  return !deployment.members.warnings.empty() ||
         std::ranges::any_of(deployment.policy.tenants, [&](const policy::Tenant& tenant) {
           return std::ranges::any_of(tenant.members, pattern);
         });
}

Core::Core(const Config& config, intent::Receipt opened)
    : config_(config), status_{.cc_allowed = config.cc, .config = &config, .intent = opened.intent} {
  for (Log& line : opened.logs) effects_.emplace_back(std::move(line));
}

std::vector<Effect> Core::handle(Event event, Now now) {
  status_.now = now;
  std::visit([this](auto& each) { this->on(std::move(each)); }, event);
  follow_intent();
  start_order();
  direct_plugin();
  if (auto job = job_ ? std::nullopt : next_job()) {
    job_ = Running{epoch_, status_.intent->revision, status_.preview.ticket,
                   std::holds_alternative<runner::WatchJob>(*job)};
    effects_.emplace_back(std::move(*job));
  }
  update_state();
  return std::exchange(effects_, {});
}

void Core::unsettle() {
  ++epoch_;
  // An unfinished sync is left for the next start: every port is sound at every step.
  dirty_ = dirty_ || !stopping_;
}

void Core::follow_intent() {
  if (const auto& next = status_.intent->deployment; status_.deployment != next) {
    const auto previous = std::exchange(status_.deployment, next);
    if (!next || !previous || previous->site != next->site)
      status_.sync = std::make_shared<apply::SyncReport>();
    if (next) controller_ ? controller_->adopt(next) : void(controller_.emplace(next));
    unsettle();
  }

  Mode mode = status_.intent->generation.managing ? Mode::manage : Mode::restore;
  if (!planned() || config_.observe ||
      std::ranges::any_of(check_manager(*status_.manager, config_), &Finding::blocks_writes)) {
    mode = Mode::hands_off;
  }
  if (mode != mode_) {
    if (mode_ != Mode::hands_off) abandon_job();
    mode_ = mode;
    unsettle();
  }
  if (stopping_ && mode_ != Mode::manage) dirty_ = false;
}

intent::Role Core::role() const {
  if (serial_ != 0) return intent::Role::master;
  const bool standby = status_.manager && status_.manager->state == wire::ManagerState::standby;
  return standby ? intent::Role::standby : intent::Role::away;
}

Result<> Core::may_start(const intent::Change& change) const {
  if (stopping_) return refuse("ibshared is stopping", "try again when it has restarted");
  if (std::holds_alternative<intent::Reload>(change)) return {};
  const auto* apply = std::get_if<intent::Apply>(&change);
  if (config_.observe && (apply == nullptr || !apply->dry_run)) {
    return refuse("ibshared runs with --observe", "restart it without, to make changes");
  }
  if (role() == intent::Role::standby) {
    return refuse("this daemon is on standby", "make the change beside the master subnet manager");
  }
  // While a new snapshot is being probed, the last site will do. Without the lock, the registry says why not.
  const bool locked_out = std::ranges::any_of(status_.intent->findings, &Finding::blocks_writes);
  if (std::holds_alternative<intent::Remove>(change) || (serial_ != 0 && site_)) return {};
  if (locked_out) return refuse(status_.intent->findings.back().what, status_.intent->findings.back().remedy);
  return refuse("ibshared does not know the subnet yet, so it cannot check the change",
                "see 'ibshare status', and try again");
}

void Core::start_order() {
  // Any order but a master's gives up the state directory, where a job that is being cut short may still
  // write.
  if (order_ || (serial_ == 0 && job_ && !job_->watching)) return;
  for (; !requests_.empty() && !order_; requests_.pop_front()) {
    if (Result<> allowed = may_start(requests_.front().change)) {
      order_ = std::move(requests_.front());
    } else {
      effects_.emplace_back(
          Reply{std::move(requests_.front()),
                {.result = std::move(allowed), .objection = intent::Objection::unavailable}});
    }
  }
  // A policy file should wait for the subnet as it is now.
  const decltype(registry_) situation{role(), serial_ != 0 && (order_ || !unprobed_) ? site_ : nullptr};
  if (!order_ && (stopping_ || (situation == registry_ && !due(next_upkeep_)))) return;
  if (!order_) order_.emplace();
  registry_ = situation;
  in_charge_ = in_charge_ && serial_ != 0;
  // Tenants expire on the second.
  next_upkeep_ =
      status_.now.steady +
      std::chrono::ceil<Duration>(std::chrono::duration<double>(1 - std::fmod(status_.now.unix_time, 1)));
  intent::Order order{order_->change, order_->user, status_.now, registry_.first, registry_.second};
  choose_companions();
  for (const Request& request : companions_) order.companions.emplace_back(request.change, request.user);
  effects_.emplace_back(std::move(order));
}

void Core::choose_companions() {
  constexpr std::size_t most = 64;
  std::vector<std::string> paths{intent::tenant_of(order_->change) + "/"};
  for (; !requests_.empty() && paths.front() != "/" && paths.size() < most; requests_.pop_front()) {
    const std::string path = intent::tenant_of(requests_.front().change) + "/";
    const auto related = [&](const std::string& other) {
      return other.starts_with(path) || path.starts_with(other);
    };
    if (path == "/" || std::ranges::any_of(paths, related) || !may_start(requests_.front().change)) return;
    paths.push_back(path);
    companions_.push_back(std::move(requests_.front()));
  }
}

wire::Collect Core::collect_orders() const {
  std::vector<std::pair<Guid, std::uint64_t>> cc_keys;
  for (const NodeId node : keys_.cc_key_by_port.empty() ? std::vector<NodeId>() : site_->fabric.switches()) {
    const auto own = keys_.cc_key_by_port.find(site_->fabric[site_->fabric[node].port0].guid);
    if (own != keys_.cc_key_by_port.end()) cc_keys.emplace_back(own->first, raw(own->second));
  }
  return {.serial = serial_,
          .period = config_.period,
          .watch = controller_->watch_list(),
          .managers = site_->survey.managers,
          .cc = config_.cc,
          .clear_wait_counters = config_.clear_wait_counters && mode_ == Mode::manage,
          .cc_key = raw(keys_.cc_key),
          .pace = config_.pace,
          .cc_keys = std::move(cc_keys)};
}

void Core::direct_plugin() {
  if (!config_.plugin || !status_.manager) return;
  // On standby too, or a failover would bring back the tables that a restore has removed.
  const bool restored = !status_.intent->generation.managing && !config_.observe;
  if (restored && (!tables_ || !tables_->empty())) tables_ = std::make_shared<const wire::Tables>();
  if (tables_ && tables_ != tables_sent_) effects_.emplace_back(tables_sent_ = tables_);
  if (!planned()) return;
  if (wire::Collect orders = collect_orders(); orders != collect_sent_) {
    effects_.emplace_back(*(collect_sent_ = std::move(orders)));
  }
}

std::optional<runner::Job> Core::next_job() {
  if (stopping_) return dirty_ ? std::optional<runner::Job>(sync_job()) : std::nullopt;
  if (!due(next_attempt_)) return std::nullopt;
  if (unprobed_ && in_charge_) return runner::ProbeJob{unprobed_, status_.manager->port_guid, start_over_};
  const Preview& preview = status_.preview;
  if (ready() && preview.deployment && !preview.changes) return runner::PreviewJob{preview.deployment};
  // Ports that did not answer are asked again between syncs, unless those leave no gap.
  const bool sync = mode_ != Mode::hands_off && dirty_;
  if (ready() && (!site_->survey.unanswered.empty() || site_->survey.doubtful) &&
      due(next_probe_ + std::chrono::seconds(sync ? 30 : 0))) {
    return runner::ProbeJob{site_, status_.manager->port_guid, false};
  }
  if (sync) return sync_job();
  if (!config_.plugin && due(next_watch_)) {
    next_watch_ = status_.now.steady + config_.period;
    return planned() ? runner::WatchJob{site_, collect_orders()} : runner::WatchJob{};
  }
  const bool unfinished = mode_ == Mode::restore && (!status_.sync->in_sync() || status_.sync->error);
  if ((mode_ == Mode::manage || unfinished) && due(next_read_back_)) return sync_job();
  if (planned() && due(next_names_)) {
    const bool first =
        std::exchange(next_names_, status_.now.steady + std::chrono::seconds(5)) == TimePoint{};
    if (!first && awaits_names(*status_.deployment)) return runner::NamesJob{status_.deployment};
  }
  return std::nullopt;
}

runner::SyncJob Core::sync_job() {
  runner::SyncJob job{.deployment = status_.deployment, .rewritten = {rewritten_.begin(), rewritten_.end()}};
  rewritten_.clear();
  job.recheck = std::exchange(recheck_, runner::Recheck::none);
  dirty_ = false;
  if (mode_ == Mode::manage) {
    // Without counters, a ceiling would outlast the contention that it was set for.
    job.settings = stopping_ || !measuring()
                       ? std::make_shared<const Settings>(controller_->settings_to_leave())
                       : controller_->settings();
  }
  // Not while someone may be waiting for a new plan to be confirmed.
  if (!stopping_ && synced_epoch_ == epoch_ && due(next_read_back_)) {
    job.read_back_mads =
        static_cast<std::size_t>(std::ceil(config_.read_back_rate * seconds(config_.period)));
    // The ports that a restore has missed are tried ever more rarely.
    const Duration longest = mode_ == Mode::manage ? Duration{} : std::chrono::seconds(8);
    read_back_pause_ = std::max(std::min(2 * read_back_pause_, longest), config_.period);
    next_read_back_ = status_.now.steady + read_back_pause_;
  }
  return job;
}

}  // namespace ibshare::reconcile
