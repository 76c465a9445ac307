#include "runner/lookout.hpp"

#include "wire/readings.hpp"

namespace ibshare::runner {
namespace {

using discover::Activity;

wire::Manager describe_manager(const std::optional<discover::Manager>& manager, const Fabric& fabric,
                               const Config& config) {
  wire::Manager described{.version = "seen without the plugin"};
  if (!manager || !manager->master) return described;
  // No daemon can run beside a manager that is built into a switch.
  const auto port = fabric.find_port(manager->lid);
  const bool in_switch = port && fabric.node_of(*port).is_switch();
  const bool ours = manager->local || in_switch || config.remote_manager || config.observe;
  described.state = ours ? wire::ManagerState::master : wire::ManagerState::standby;
  described.port_guid = manager->guid;
  return described;
}

}  // namespace

Result<Watched> Lookout::watch(const WatchJob& job) {
  Watched watched;
  if (const auto sls = site_files_.site_sls(); std::exchange(file_sls_, sls) != sls) next_walk_ = {};
  if (!detector_ || must_walk(watched)) {
    IBSHARE_CHECK(walk(watched));
  } else if (job.site) {
    if (collector_site_ != job.site) collector_.set_fabric(job.site->fabric, job.collect.managers);
    collector_site_ = job.site;
    watched.messages.emplace_back(wire::take_readings(job.collect, collector_, engine_));
  }
  watched.activity = activity_;
  return watched;
}

// A restart of the manager is such an event too.
void Lookout::note_port_event() {
  if (uplink_.port().lid != walked_from_.lid) next_walk_ = {};
  if (discovery_) walk_when_calm();
}

// Nothing is repaired during a walk, so it waits for as long as a sweep may take: a millisecond a port.
void Lookout::walk_when_calm() {
  next_walk_ = std::min(next_walk_, engine_.now() + std::chrono::seconds(3) +
                                        std::chrono::milliseconds(discovery_->fabric.ports().size()));
}

bool Lookout::must_walk(Watched& watched) {
  const Fabric& fabric = discovery_->fabric;
  const auto answer = discover::ask_manager(engine_, fabric, local_, config_.pace.timeout);
  const Activity before = std::exchange(activity_, manager_.hear(answer, switches_));
  if (manager_.stirred()) contested_.insert(remapped_.begin(), remapped_.end());
  if (answer) remapped_.clear();

  if (activity_ == Activity::restarted) {
    restarted_ = true;
    walk_when_calm();
  }
  if (answer && answer->manager.master) {
    const wire::Manager now = describe_manager(answer->manager, fabric, config_);
    if (now.state != described_.state) return restarted_ = true;
    if (std::exchange(described_, now) != now) watched.messages.emplace_back(now);
  }
  // New routes can wait for the repair, but a Set must not go to the wrong device.
  if (before == Activity::restarted || activity_ == Activity::restarted)
    return (before != activity_ && detector_->addresses_moved()) || engine_.now() >= next_walk_;

  // A sweep has a cause, which is most often a link.
  const bool swept = before == Activity::sweeping && activity_ != before;
  if (detector_->poll(swept ? fabric.ports().size() : 256)) {
    if (activity_ != Activity::sweeping) return true;
    walk_when_calm();
  }
  return engine_.now() >= next_walk_;
}

Result<> Lookout::walk(Watched& watched) {
  next_walk_ = {};
  IBSHARE_TRY(found, uplink_.discover(engine_));
  detector_.reset();
  discovery_ = std::move(found);
  detector_.emplace(engine_, *discovery_);
  const Fabric& fabric = discovery_->fabric;
  walked_from_ = uplink_.port();
  local_ = discover::find_port_by_guid(fabric, walked_from_.guid);
  switches_ = fabric.switches().size();
  // The first count, against which the next poll shows a restart.
  if (serial_ == 0)
    manager_.hear(discover::ask_manager(engine_, fabric, local_, config_.pace.timeout), switches_);

  described_ = describe_manager(discovery_->manager, fabric, config_);
  const bool settled = discovery_->unanswered == 0 && described_.state != wire::ManagerState::discovering;
  next_walk_ = engine_.now() + (settled ? config_.rediscover : std::chrono::seconds(2));
  watched.manager_changed = std::exchange(restarted_, false);
  watched.messages.emplace_back(described_);
  const auto site_sls = std::bitset(file_sls_).set(discovery_->manager ? raw(discovery_->manager->sl) : 0);
  watched.messages.emplace_back(
      wire::Snapshot{++serial_, fabric, discovery_->routes, discovery_->partitions, site_sls});
  return {};
}

}  // namespace ibshare::runner
