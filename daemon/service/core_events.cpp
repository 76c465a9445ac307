// What the core learns. core.cpp has what it does about it.
#include <fmt/core.h>

#include <cmath>

#include "service/core.hpp"
#include "service/preflight.hpp"

namespace ibshare::service {

Result<> Core::on_message(wire::Message message) {
  if (auto* manager = std::get_if<wire::Manager>(&message)) {
    on(std::move(*manager));
  } else if (auto* snapshot = std::get_if<wire::Snapshot>(&message)) {
    on(std::move(*snapshot));
  } else if (const auto* rewritten = std::get_if<wire::Rewritten>(&message)) {
    on(*rewritten);
  } else if (const auto* readings = std::get_if<wire::Readings>(&message)) {
    return on(*readings);
  } else {
    return fail({}, "it sent a message that only the daemon sends", "");
  }
  return {};
}

void Core::on(wire::Manager manager) {
  if (!manager_ || manager_->state != manager.state) {
    log(Level::info, fmt::format("subnet manager: {} ({})", to_string(manager.state), manager.version));
  }
  manager_ = std::move(manager);
  plugin_error_.reset();
  if (!master()) forget_subnet();
}

void Core::on_manager_lost() {
  manager_.reset();
  forget_subnet();
  told_ = Told::nothing;
  collect_sent_.reset();
}

// The site and the controller stay, in case the subnet comes back the same.
void Core::forget_subnet() {
  abandon_job();
  serial_ = 0;
  unprobed_.reset();
  rewritten_.clear();
  preview_.deployment.reset();
  start_over_ = true;
  lock_error_.reset();
}

void Core::abandon_job() {
  if (!running_ || running_->abandoned || running_->watching) return;
  running_->abandoned = true;
  peripherals_.cancel();
}

void Core::on(wire::Snapshot snapshot) {
  if (!master()) return;
  serial_ = snapshot.serial;
  const bool same = site_ && site_->fabric == snapshot.fabric && site_->routes == snapshot.routes &&
                    site_->partitions == snapshot.partitions;
  if (same && !start_over_ && !unprobed_) return;
  // The job under way may be writing to LIDs that have moved.
  abandon_job();
  if (same) {
    unprobed_ = site_;
    return;
  }
  log(Level::info, fmt::format("subnet: {} switches, {} host ports", snapshot.fabric.switches().size(),
                               snapshot.fabric.host_ports().size()));
  unprobed_ = std::make_shared<const Subnet>(
      Subnet{std::move(snapshot.fabric), std::move(snapshot.routes), std::move(snapshot.partitions)});
}

void Core::on(const wire::Rewritten& rewritten) {
  const Subnet* known = unprobed_ ? unprobed_.get() : site_.get();
  if (serial_ == 0 || known == nullptr) return;
  for (const PortKey name : rewritten.ports) {
    if (find_port(known->fabric, name) != no_port) rewritten_.insert(name);
  }
  if (mode_ == Mode::manage) revise();
}

Result<> Core::on(const wire::Readings& readings) {
  if (!ready() || readings.serial != serial_ || !controller_ || deployment_->site != site_ || stopping_)
    return {};
  if (!wire::fits(readings.sweep, deployment_->subnet.fabric))
    return fail({}, "it sent counters of unknown ports", "");

  const TimePoint start = std::chrono::steady_clock::now();
  controller_->step(readings.sweep);
  collector_.last_step_took = std::chrono::steady_clock::now() - start;
  collector_.last_sweep_at = now_.steady;
  collector_.last_sweep_took = readings.took;
  ++collector_.sweeps;
  collector_.mads += readings.mads;
  collector_.timeouts += readings.timeouts;
  record_rates();
  dirty_ = dirty_ || mode_ == Mode::manage;
  return {};
}

void Core::record_rates() {
  const auto tenants = controller_->report()->tenants;
  for (const TenantId id : tenants.ids()) {
    if (!tenants[id].gbps) continue;
    auto& samples = rates_[deployment_->policy.tenants[id].name];
    if (!samples.empty() && std::floor(samples.back().unix_time) == std::floor(now_.unix_time)) continue;
    samples.push_back({now_.unix_time, *tenants[id].gbps});
    if (samples.size() > max_rate_samples) samples.pop_front();
  }
}

void Core::on_outcome(Outcome outcome) {
  const Running job = *std::exchange(running_, std::nullopt);
  writer_.mads = outcome.mads;
  if (auto* error = std::get_if<Error>(&outcome.result)) {
    port_error_ = std::move(*error);
    preview_.deployment.reset();
    next_attempt_ = now_.steady + std::chrono::seconds(1);
    // Anything may happen to the ports while we cannot see them.
    start_over_ = true;
    if (serial_ != 0 && !unprobed_) unprobed_ = site_;
    return;
  }
  port_error_.reset();
  if (job.abandoned) return;

  if (auto* probed = std::get_if<Probed>(&outcome.result)) {
    on_probed(std::move(*probed));
  } else if (const auto* synced = std::get_if<Synced>(&outcome.result)) {
    on_synced(synced->report, job, outcome.took);
  } else if (auto* previewed = std::get_if<Previewed>(&outcome.result)) {
    if (job.ticket == preview_.ticket) preview_.changes = std::move(previewed->changes);
  } else if (auto* watched = std::get_if<Watched>(&outcome.result)) {
    if (watched->manager_changed) forget_subnet();
    for (wire::Message& message : watched->messages) (void)on_message(std::move(message));
  }
}

void Core::on_probed(Probed probed) {
  if (start_over_) originals_damage_ = std::move(probed.damage);
  if (unprobed_ || probed.site != site_) {
    plan_wanted_ = true;
    revise();
  }
  if (probed.site != site_) preview_.deployment.reset();
  site_ = std::move(probed.site);
  unprobed_.reset();
  start_over_ = false;
  next_probe_ = now_.steady + std::chrono::seconds(2);
}

void Core::on_synced(const apply::SyncReport& report, const Running& job, Duration took) {
  ++writer_.syncs;
  writer_.ports_written += report.ports_written;
  writer_.drifted_ports += report.drifted.size();
  writer_.last_sync_took = took;
  originals_error_ = report.error;

  // Had the site changed, the job would have been abandoned.
  const Fabric& fabric = site_->fabric;
  for (const PortId port : report.drifted) {
    writer_.recent_drift.push_back({now_.unix_time, fabric.name(port)});
    if (writer_.recent_drift.size() > WriterStatistics::max_recent_drift) writer_.recent_drift.pop_front();
  }
  if (!report.drifted.empty()) {
    log(Level::warning, "drift: another writer had changed " + some_ports(fabric, report.drifted));
  }
  if (job.revision != revision_) return;
  if (synced_revision_ != revision_) {
    log(report.sets > 0 ? Level::info : Level::debug,
        fmt::format("wrote {} ports with {} Sets in {:.3f} s", report.ports_written, report.sets,
                    seconds(took)));
  }
  synced_revision_ = revision_;
  unconfirmed_ = report.unconfirmed;
}

}  // namespace ibshare::service
