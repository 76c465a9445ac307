// What the core says about itself.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "service/core.hpp"
#include "service/preflight.hpp"

namespace ibshare::service {
namespace {

Level level_of(Severity severity) {
  if (severity == Severity::note) return Level::info;
  return severity == Severity::warning ? Level::warning : Level::error;
}

Finding unconfirmed_finding(const Fabric& fabric, const std::vector<apply::Unconfirmed>& unconfirmed) {
  std::vector<PortId> ports;
  ports.reserve(unconfirmed.size());
  for (const apply::Unconfirmed& each : unconfirmed) ports.push_back(each.port);
  return {
      "ports-unconfirmed",
      Severity::error,
      {{},
       fmt::format("not confirmed by {} ({})", some_ports(fabric, ports), to_string(unconfirmed.front().why)),
       "ibshared keeps trying; check those devices, and the key files if the subnet has keys"}};
}

}  // namespace

std::string_view to_string(State state) {
  constexpr std::array names{"waiting", "syncing", "in-sync", "degraded", "standby", "observing"};
  return names.at(raw(state));
}

Findings Core::gather_findings() const {
  Findings found = registry_.findings();
  const auto add = [&](const Findings& more) { found.insert(found.end(), more.begin(), more.end()); };
  if (manager_) add(check_manager(*manager_, config_));
  if (!manager_ && plugin_error_) found.push_back({"plugin-version", Severity::error, *plugin_error_, true});
  if (!manager_ && !plugin_error_ && config_.plugin) {
    found.push_back({"no-plugin",
                     Severity::note,
                     {{},
                      "OpenSM's plugin has not connected",
                      "run OpenSM with 'event_plugin_name ibshare_osm' and the same IBSHARE_RUN_DIR, or use "
                      "--no-plugin"}});
  }
  if (lock_error_) found.push_back({"state-locked", Severity::error, *lock_error_, true});
  if (port_error_ && (serial_ != 0 || !config_.plugin))
    found.push_back({"local-port", Severity::error, *port_error_});
  if (originals_error_) found.push_back({"originals-not-saved", Severity::error, *originals_error_});
  for (const Error& damage : originals_damage_) found.push_back({"state-damaged", Severity::warning, damage});
  if (ready() && deployment_) add(check_deployment(*deployment_, *manager_, config_));
  if (mode_ != Mode::hands_off && !unconfirmed_.empty()) {
    found.push_back(unconfirmed_finding(deployment_->subnet.fabric, unconfirmed_));
  }
  if (!registry_.generation().managing) {
    found.push_back(
        {"restored",
         Severity::note,
         {{}, "the fabric is not managed since 'ibshare restore'", "apply a policy or roll back to resume"}});
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::severity);
  return found;
}

State Core::judge() const {
  if (manager_ && manager_->state == wire::ManagerState::standby) return State::standby;
  if (!findings_.empty() && findings_.front().severity == Severity::error) return State::degraded;
  if (serial_ == 0 || !deployment_) return State::waiting;
  if (config_.observe) return State::observing;
  if (!confirmed()) return State::syncing;
  return mode_ == Mode::manage ? State::in_sync : State::observing;
}

void Core::update_state() {
  Findings found = gather_findings();
  // By id, or a list of ports that changes each period would fill the log.
  for (const Finding& finding : found) {
    const auto known = [&](const Finding& old) {
      return old.id == finding.id &&
             (old.id.starts_with("ports-") || old.detail.text() == finding.detail.text());
    };
    if (std::ranges::none_of(findings_, known)) log(level_of(finding.severity), finding.detail.text());
  }
  findings_ = std::move(found);
  if (const State state = judge(); std::exchange(state_, state) != state) {
    log(Level::info, fmt::format("state: {}", to_string(state)));
  }
}

bool Core::measuring() const {
  const Duration fresh = std::max<Duration>(10 * config_.period, 3 * collector_.last_sweep_took);
  return controller_ && serial_ != 0 && collector_.last_sweep_at && !due(*collector_.last_sweep_at + fresh);
}

View Core::view() const {
  return {.now = now_,
          .config = config_,
          .state = state_,
          .findings = findings_,
          .manager = manager_ ? &*manager_ : nullptr,
          .registry = registry_,
          .deployment = deployment_.get(),
          .controller = controller_.get(),
          .writing = mode_ == Mode::manage,
          .measuring = measuring(),
          .unconfirmed = unconfirmed_,
          .writer = writer_,
          .collector = collector_,
          .rates = rates_};
}

}  // namespace ibshare::service
