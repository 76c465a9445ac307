// What the core learns. core.cpp has what it does about it.
#include <fmt/core.h>

#include <cmath>

#include "reconcile/core.hpp"

namespace ibshare::reconcile {

void Core::on(wire::Message message) {
  if (auto* manager = std::get_if<wire::Manager>(&message)) return on(std::move(*manager));
  if (auto* snapshot = std::get_if<wire::Snapshot>(&message)) return on(std::move(*snapshot));
  if (const auto* rewritten = std::get_if<wire::Rewritten>(&message)) return on(*rewritten);
  if (const auto* readings = std::get_if<wire::Readings>(&message)) return on(*readings);
  effects_.emplace_back(DropPlugin{"it sent a message that only the daemon sends"});
}

void Core::on(wire::Manager manager) {
  if (!status_.manager || status_.manager->state != manager.state) {
    log(Level::info, fmt::format("subnet manager: {} ({})", to_string(manager.state), manager.version));
  }
  status_.manager = std::move(manager);
  plugin_error_.reset();
  if (status_.manager->state != wire::ManagerState::master) forget_subnet();
}

void Core::on(ManagerLost /*lost*/) {
  status_.manager.reset();
  forget_subnet();
  tables_ = tables_sent_ = nullptr;
  collect_sent_.reset();
}

// The site and the controller stay, in case the subnet comes back the same.
void Core::forget_subnet() {
  abandon_job();
  serial_ = 0;
  unprobed_.reset();
  rewritten_.clear();
  status_.preview.deployment.reset();
  start_over_ = true;
}

void Core::abandon_job() {
  if (!job_ || job_->abandoned || job_->watching) return;
  job_->abandoned = true;
  effects_.emplace_back(CancelJob{});
}

void Core::on(wire::Snapshot snapshot) {
  if (!status_.manager || status_.manager->state != wire::ManagerState::master) return;
  serial_ = snapshot.serial;
  std::erase_if(late_names_, [&](const auto& late) {
    const auto node = snapshot.fabric.find_node(late.first);
    return !node || snapshot.fabric[*node].description != late.second.before;
  });
  for (const auto& [guid, name] : late_names_)
    snapshot.fabric.describe(*snapshot.fabric.find_node(guid), name.after);
  const bool same = site_ && site_->fabric == snapshot.fabric && site_->routes == snapshot.routes &&
                    site_->partitions == snapshot.partitions && site_->site_sls == snapshot.site_sls;
  if (same && !start_over_ && !unprobed_) return;
  // The job under way may be writing to LIDs that have moved.
  abandon_job();
  probe_pause_ = {};
  if (same) {
    unprobed_ = site_;
    return;
  }
  log(Level::info, fmt::format("subnet: {} switches, {} host ports", snapshot.fabric.switches().size(),
                               snapshot.fabric.host_ports().size()));
  if (site_) suspects_.excuse_relinked(site_->fabric, snapshot.fabric);
  unprobed_ = std::make_shared<const Subnet>(Subnet{std::move(snapshot.fabric),
                                                    std::move(snapshot.routes),
                                                    std::move(snapshot.partitions),
                                                    {},
                                                    snapshot.site_sls});
}

void Core::on(const wire::Rewritten& rewritten) {
  const Subnet* known = unprobed_ ? unprobed_.get() : site_.get();
  if (serial_ == 0 || known == nullptr) return;
  std::set<Guid> nodes;
  for (const PortKey key : rewritten.ports) {
    if (find_port(known->fabric, key) == no_port) continue;
    rewritten_.insert(key);
    nodes.insert(key.node);
  }
  suspects_.excuse(nodes);
  if (mode_ != Mode::hands_off) unsettle();
}

void Core::on(const wire::Readings& readings) {
  if (!planned() || readings.serial != serial_ || stopping_) return;
  if (!wire::fits(readings.sweep, site_->fabric)) {
    return void(effects_.emplace_back(DropPlugin{"it sent counters of unknown ports"}));
  }
  const bool writing = dirty_ || (job_ && !job_->watching);
  controller_->step(readings.sweep, mode_ == Mode::manage && synced_epoch_ == epoch_ && !writing);
  CollectorStatistics& collector = status_.collector;
  collector.last_sweep_at = status_.now.steady;
  collector.last_sweep_took = readings.took;
  ++collector.sweeps;
  collector.mads += readings.mads;
  collector.timeouts += readings.timeouts;
  status_.sent = std::make_shared<const std::vector<SentTotal>>(readings.sweep.totals);
  record_rates();
  dirty_ = dirty_ || mode_ == Mode::manage;
}

void Core::record_rates() {
  const double time = status_.now.unix_time;
  std::deque<std::shared_ptr<const Rates>>& history = status_.rates;
  if (!history.empty() && std::floor(history.back()->unix_time) == std::floor(time)) return;
  Rates rates{time};
  const auto report = controller_->report();
  for (const TenantId id : report->tenants.ids()) {
    if (const auto gbps = report->tenants[id].gbps)
      rates.gbps.emplace_back(Rates::key_of(status_.name(id)), *gbps);
  }
  std::ranges::sort(rates.gbps);
  history.push_back(std::make_shared<const Rates>(std::move(rates)));
  if (history.size() > max_rate_samples) history.pop_front();
}

void Core::on(NewKeys keys) {
  keys_ = std::move(keys);
  next_probe_ = status_.now.steady;
  if (ready() && !(site_->survey.cc_rejected.empty() && site_->survey.limits_rejected.empty()))
    unprobed_ = site_;
}

void Core::on(Withdrawn withdrawn) {
  std::erase_if(requests_, [&](const Request& request) { return request.ticket == withdrawn.ticket; });
}

void Core::on(Stop /*stop*/) {
  if (std::exchange(stopping_, true)) return;
  dirty_ = mode_ == Mode::manage && synced_epoch_ != 0;
  if (job_ && !dirty_) {
    job_->abandoned = true;
    effects_.emplace_back(CancelJob{});
  }
}

void Core::on(intent::Receipt receipt) {
  Request request = *std::exchange(order_, std::nullopt);
  for (Log& line : std::exchange(receipt.logs, {})) effects_.emplace_back(std::move(line));
  note_revision(receipt);
  status_.intent = receipt.intent;
  in_charge_ = receipt.in_charge;
  if (receipt.trial) {
    status_.preview = {raw(request.ticket),
                       serial_ != 0 && receipt.trial->site == site_ ? receipt.trial : nullptr};
  }
  if (std::holds_alternative<intent::Upkeep>(request.change)) return;
  std::vector<intent::Receipt> others = std::exchange(receipt.companions, {});
  effects_.emplace_back(Reply{std::move(request), std::move(receipt)});
  for (std::size_t i = 0; i < others.size(); ++i) {
    for (Log& line : std::exchange(others[i].logs, {})) effects_.emplace_back(std::move(line));
    others[i].intent = status_.intent;
    note_revision(others[i]);
    effects_.emplace_back(Reply{std::move(companions_[i]), std::move(others[i])});
  }
  companions_.clear();
}

void Core::note_revision(const intent::Receipt& receipt) {
  const intent::Intent& next = *receipt.intent;
  const bool new_policy = next.generation.number != status_.intent->generation.number;
  if (!new_policy && receipt.touched.empty()) return;
  // Clients ask several times a second, so this many is ample.
  constexpr std::size_t remembered = 256;
  status_.changes.push_back(std::make_shared<const Changed>(Changed{
      receipt.revision, status_.confirmed_revision, new_policy, !next.generation.managing, receipt.touched}));
  if (status_.changes.size() > remembered) status_.changes.pop_front();
}

void Core::on(runner::Outcome outcome) {
  const Running job = *std::exchange(job_, std::nullopt);
  status_.writer.mads = outcome.mads;
  port_error_ = error_of(outcome.result);
  if (port_error_) {
    status_.preview.deployment.reset();
    next_attempt_ = status_.now.steady + std::chrono::seconds(1);
    // Anything may happen to the ports while we cannot see them.
    start_over_ = true;
    if (serial_ != 0 && !unprobed_) unprobed_ = site_;
    return;
  }
  if (job.abandoned) return;

  if (auto* probed = std::get_if<runner::Probed>(&*outcome.result)) {
    on_probed(std::move(*probed));
  } else if (auto* synced = std::get_if<runner::Synced>(&*outcome.result)) {
    on_synced(std::move(*synced), job, outcome.took);
  } else if (auto* previewed = std::get_if<runner::Previewed>(&*outcome.result)) {
    if (job.preview != status_.preview.ticket) return;
    status_.preview.changes =
        std::make_shared<const std::vector<apply::Change>>(std::move(previewed->changes));
  } else if (auto* watched = std::get_if<runner::Watched>(&*outcome.result)) {
    on_watched(std::move(*watched));
  } else if (auto* named = std::get_if<runner::Named>(&*outcome.result)) {
    on_named(std::move(*named));
  }
}

void Core::on_watched(runner::Watched watched) {
  if (watched.manager_changed) forget_subnet();
  for (wire::Message& message : watched.messages) on(std::move(message));
  const bool was_at_work = manager_at_work();
  activity_ = watched.activity;
  if (manager_at_work()) suspects_ = {};
  if (was_at_work && !manager_at_work()) recheck(runner::Recheck::manager);
}

void Core::recheck(runner::Recheck why) {
  if (!status_.intent->generation.managing || config_.observe) return;
  recheck_ = std::max(recheck_, why);
  unsettle();
}

void Core::on_named(runner::Named named) {
  if (named.changes.empty() || !ready()) return;
  Fabric fabric = site_->fabric;
  for (runner::Named::Change& change : named.changes) {
    const auto node = fabric.find_node(change.node);
    if (!node) continue;
    log(Level::info, fmt::format("{} is now called {}", to_string(change.node), printable(change.after)));
    fabric.describe(*node, change.after);
    late_names_.try_emplace(change.node, change).first->second.after = change.after;
  }
  unprobed_ = std::make_shared<const Subnet>(Subnet{std::move(fabric), site_->routes, site_->partitions});
}

void Core::on_probed(runner::Probed probed) {
  using namespace std::chrono_literals;
  if (start_over_) originals_damage_ = std::move(probed.damage);
  if (unprobed_ || probed.site != site_) unsettle();
  if (probed.site != site_) status_.preview.deployment.reset();
  site_ = std::move(probed.site);
  unprobed_.reset();
  start_over_ = false;
  probe_pause_ = std::clamp<Duration>(2 * probe_pause_, 1s, site_->survey.unanswered.empty() ? 120s : 8s);
  next_probe_ = status_.now.steady + probe_pause_;
}

// Had the site or the mode changed, the job would have been abandoned.
void Core::on_synced(runner::Synced synced, const Running& job, Duration took) {
  const apply::SyncReport& report =
      *(status_.sync = std::make_shared<apply::SyncReport>(std::move(synced.report)));
  status_.writer.ports_written += report.ports_written;
  status_.writer.last_sync_took = took;
  if (!manager_at_work()) suspects_.add(site_->fabric, report.drifted, status_.now.steady);
  // Without the plugin, the few ports that are read back stand for all.
  if (!config_.plugin && !report.drifted.empty() && job.epoch == synced_epoch_)
    recheck(manager_at_work() ? runner::Recheck::manager : runner::Recheck::drift);
  if (!report.other_lanes.empty()) unprobed_ = site_;
  // The job may have overlapped a rewrite that it was not told of.
  std::set<Guid> nodes;
  for (const PortKey key : report.drifted.empty() ? std::set<PortKey>() : rewritten_) nodes.insert(key.node);
  suspects_.excuse(nodes);
  const auto planned_on = [&](bool PortCapabilities::*feature) {
    return [=, this](PortId port) { return site_->offer(port).*feature; };
  };
  if (mode_ == Mode::manage &&
      (std::ranges::any_of(report.one_map, planned_on(&PortCapabilities::by_input)) ||
       std::ranges::any_of(report.cc_rejected, planned_on(&PortCapabilities::cc)) ||
       std::ranges::any_of(report.limits_rejected, planned_on(&PortCapabilities::rate_limits)) ||
       (!report.limits_overwritten.empty() && site_->survey.limits_overwritten.empty()))) {
    unprobed_ = site_;
  }
  qos_policy_error_ = std::move(synced.qos_policy_error);
  if (synced.tables) tables_ = std::move(synced.tables);
  if (report.in_sync() && site_->survey.unanswered.empty()) status_.confirmed_revision = job.revision;
  if (std::exchange(synced_epoch_, job.epoch) == job.epoch) return;
  log(report.sets > 0 ? Level::info : Level::debug,
      fmt::format("wrote {} ports with {} Sets in {:.3f} s", report.ports_written, report.sets,
                  seconds(took)));
}

}  // namespace ibshare::reconcile
