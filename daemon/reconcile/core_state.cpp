// What the core says about itself.
#include <fmt/core.h>

#include <algorithm>

#include "fabric/names.hpp"
#include "reconcile/core.hpp"
#include "reconcile/preflight.hpp"

namespace ibshare::reconcile {

Findings Core::gather_findings() const {
  Findings found = status_.intent->findings;
  const auto add = [&](const Findings& more) { found.insert(found.end(), more.begin(), more.end()); };
  if (status_.manager) {
    add(check_manager(*status_.manager, config_));
  } else if (plugin_error_) {
    found.emplace_back(finding(Stage::manager, Severity::error, "plugin-version", *plugin_error_))
        .blocks_writes = true;
  } else if (config_.plugin) {
    found.push_back({Stage::manager, Severity::note, "no-plugin", "OpenSM's plugin has not connected",
                     "run OpenSM with 'event_plugin_name ibshare_osm' and the same IBSHARE_RUN_DIR, or use "
                     "--no-plugin"});
  }
  add(check_activity(activity_));
  if (port_error_ && (serial_ != 0 || !config_.plugin)) {
    found.push_back(finding(Stage::manager, Severity::error, "local-port", *port_error_));
  }
  if (qos_policy_error_)
    found.push_back(finding(Stage::manager, Severity::error, "qos-policy-file", *qos_policy_error_));
  for (const Error& damage : originals_damage_) {
    found.push_back(finding(Stage::policy, Severity::warning, "state-damaged", damage));
  }
  if (planned()) add(check_deployment(*status_.deployment, *status_.manager, config_));
  if (mode_ != Mode::hands_off) add(check_sync(*status_.sync, status_.fabric(), config_));
  if (!status_.intent->generation.managing) {
    found.push_back({Stage::tables, Severity::note, "restored",
                     "the fabric is not managed since 'ibshare restore'",
                     "apply a policy or roll back to resume"});
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::severity);
  return found;
}

bool Core::confirmed() const {
  return mode_ != Mode::hands_off && synced_epoch_ == epoch_ && status_.sync->in_sync() &&
         site_->survey.unanswered.empty();
}

bool Core::measuring() const {
  const CollectorStatistics& collector = status_.collector;
  const Duration fresh = std::max<Duration>(10 * config_.period, 3 * collector.last_sweep_took);
  return status_.deployment && serial_ != 0 && collector.last_sweep_at &&
         !due(*collector.last_sweep_at + fresh);
}

State Core::judge() const {
  if (role() == intent::Role::standby) return State::standby;
  if (std::ranges::count(status_.findings, Severity::error, &Finding::severity) > 0) return State::degraded;
  if (serial_ == 0 || !status_.deployment) return State::waiting;
  if (config_.observe) return State::observing;
  if (!confirmed() || (mode_ == Mode::manage && manager_at_work())) return State::syncing;
  if (mode_ == Mode::manage && activity_ == discover::Activity::silent) return State::waiting;
  return mode_ == Mode::manage ? State::in_sync : State::observing;
}

void Core::update_state() {
  if (confirmed()) status_.confirmed_revision = status_.intent->revision;
  if (const std::vector<std::string> drifted = suspects_.convict(status_.now.steady); !drifted.empty()) {
    WriterStatistics& writer = status_.writer;
    writer.drifted_ports += drifted.size();
    for (const std::string& port : drifted) writer.recent_drift.push_back({status_.now.unix_time, port});
    while (writer.recent_drift.size() > WriterStatistics::max_recent_drift) writer.recent_drift.pop_front();
    log(Level::warning, "drift: another writer had changed " + some_of(drifted));
  }

  Findings found = gather_findings();
  // By id, or a list of ports that changes each period would fill the log.
  for (const Finding& next : found) {
    const auto known = [&](const Finding& old) {
      return old.id == next.id && (old.id.starts_with("ports-") || old.what == next.what);
    };
    if (std::ranges::any_of(status_.findings, known)) continue;
    constexpr std::array levels{Level::info, Level::warning, Level::error};
    log(levels[raw(next.severity)], Error{{}, next.what, next.remedy}.text());
  }
  status_.findings = std::move(found);
  if (const State state = judge(); std::exchange(status_.state, state) != state) {
    log(Level::info, fmt::format("state: {}", to_string(state)));
  }
}

Status Core::status() const {
  Status status = status_;
  status.writing = mode_ == Mode::manage;
  status.confirmed = confirmed();
  if (status.deployment) status.settings = controller_->settings();
  if (measuring()) status.report = controller_->report();
  return status;
}

}  // namespace ibshare::reconcile
