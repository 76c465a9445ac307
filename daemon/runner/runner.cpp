#include "runner/runner.hpp"

#include <fmt/core.h>

#include "runner/site_tables.hpp"
#include "wire/readings.hpp"

namespace ibshare::runner {
namespace {

wire::Manager describe_manager(const discover::Discovery& discovery, const Config& config) {
  wire::Manager described{.version = "seen without the plugin"};
  if (!discovery.manager || !discovery.manager->master) return described;
  const discover::Manager& manager = *discovery.manager;
  // No daemon can run beside a manager that is built into a switch.
  const auto port = discovery.fabric.find_port(manager.lid);
  const bool in_switch = port && discovery.fabric.node_of(*port).is_switch();
  const bool ours = manager.local || in_switch || config.remote_manager || config.observe;
  described.state = ours ? wire::ManagerState::master : wire::ManagerState::standby;
  described.port_guid = manager.guid;
  return described;
}

}  // namespace

void Runner::set_cancelled(bool cancelled) {
  const std::lock_guard lock(mutex_);
  cancelled_ = cancelled;
  if (engine_) cancelled ? engine_->cancel() : engine_->resume();
}

void Runner::set_keys(mad::Keys keys) {
  const std::lock_guard lock(mutex_);
  new_keys_ = std::move(keys);
}

Outcome Runner::run(const Job& job) {
  const auto* probe = std::get_if<ProbeJob>(&job);
  if (const auto prepared = prepare(probe != nullptr ? probe->manager_port : Guid{}); !prepared) {
    return {fail(prepared.error()), engine_ ? engine_->counts() : mad::Counts()};
  }
  const TimePoint start = engine_->now();
  return {std::visit([this](const auto& each) { return carry_out(each); }, job), engine_->counts(),
          engine_->now() - start};
}

Result<> Runner::open(Guid manager_port) {
  IBSHARE_TRY(transport, uplink_.open(manager_port));
  {
    const std::lock_guard lock(mutex_);
    engine_.emplace(*transport, config_.pace, config_.observe);
    if (cancelled_) engine_->cancel();
  }
  prober_.emplace(*engine_, discover::ProbeOptions{config_.cc, config_.lanes_by_input,
                                                   config_.adaptive_routing, config_.rate_limiters});
  const auto persist = [this](const apply::Originals& originals) { return store_.write(originals); };
  const auto progress = [this](std::size_t done, std::size_t total) {
    done_ = done;
    total_ = total;
  };
  writer_.emplace(*engine_, apply::WriterOptions{config_.observe, persist, progress, config_.shared_state,
                                                 config_.plugin});
  if (!config_.plugin) collector_.emplace(*engine_);
  return {};
}

Result<> Runner::prepare(Guid manager_port) {
  if (!engine_) {
    IBSHARE_CHECK(open(manager_port));
  } else if (uplink_.disturbed() || reopen_) {
    reopen_ = true;
    engine_->drain();
    IBSHARE_CHECK(uplink_.reopen());
    reopen_ = false;
    next_discovery_ = {};
    // Their silence may have been our own port's.
    engine_->forgive();
  }
  const std::lock_guard lock(mutex_);
  // A wrong key looks like a device that drops Sets.
  if (new_keys_ && *new_keys_ != engine_->keys()) prober_->forget();
  if (new_keys_) engine_->set_keys(*std::exchange(new_keys_, std::nullopt));
  return {};
}

void Runner::use_site(const std::shared_ptr<const Subnet>& site) {
  if (writer_site_ == site) return;
  writer_->set_fabric(site->fabric, site->survey);
  writer_site_ = site;
}

Result<Done> Runner::carry_out(const ProbeJob& job) {
  const Subnet& subnet = *job.site;
  // The same LIDs mean other devices on another subnet.
  if (const mad::LocalPort port = uplink_.port();
      discover::find_port_by_guid(subnet.fabric, port.guid) == no_port) {
    return fail({},
                fmt::format("the local port {}/{} is not on the manager's subnet", port.device, port.number),
                "name the right one under 'port' in the configuration, and restart ibshared");
  }
  Probed probed{job.site};
  if (job.start_over) {
    engine_->forgive();
    prober_->forget();
    site_tables_.clear();
    writer_->invalidate_all();
    writer_->adopt_originals(store_.read_originals(probed.damage));
    tables_source_.reset();
    if (!probed.damage.empty() && !config_.observe) {
      for (const Error& damage : probed.damage) store_.set_aside(damage);
      if (const auto mended = store_.write(writer_->originals()); !mended)
        probed.damage.push_back(mended.error());
    }
  }
  Survey survey = prober_->probe(subnet.fabric);
  learn_site_tables(*engine_, subnet.fabric, survey, writer_->originals(), site_tables_);
  survey.site_tables = site_tables_;
  if (survey == subnet.survey) return probed;
  probed.site = std::make_shared<const Subnet>(
      Subnet{subnet.fabric, subnet.routes, subnet.partitions, std::move(survey), subnet.site_sls});
  return probed;
}

Result<Done> Runner::carry_out(const SyncJob& job) {
  use_site(job.deployment->site);
  for (const PortKey key : job.rewritten) writer_->check(find_port(writer_site_->fabric, key));
  done_ = total_ = 0;
  if (!job.settings) {
    tables_source_.reset();
    return Synced{writer_->restore(), nullptr, error_of(site_files_.keep_current(nullptr))};
  }
  apply::SyncReport report = writer_->sync(*job.settings);
  if (job.read_back_mads > 0) report.add(writer_->audit(job.read_back_mads));
  for (const PortId port : report.one_map) prober_->note_one_map(key_of(writer_site_->fabric, port));
  for (const PortId port : report.cc_rejected) prober_->note_cc_rejected(key_of(writer_site_->fabric, port));
  for (const PortId port : report.limits_rejected)
    prober_->note_limits_rejected(key_of(writer_site_->fabric, port));
  for (const PortId port : report.limits_overwritten)
    prober_->note_limits_overwritten(key_of(writer_site_->fabric, port));
  if (config_.plugin) keep_tables(job.deployment, report);
  return Synced{std::move(report), tables_, error_of(site_files_.keep_current(job.deployment))};
}

// The plan's tables, not the controller's: these are the ones to hold if the daemon dies.
void Runner::keep_tables(const std::shared_ptr<const Deployment>& deployment,
                         const apply::SyncReport& report) {
  const bool current = tables_source_.lock() == deployment && !report.new_originals;
  if (current && (tables_->confirmed || !report.in_sync())) return;
  const Fabric& fabric = deployment->subnet.fabric;
  wire::Tables tables = wire::tables_of(fabric, deployment->plan.settings);
  // OpenSM would overwrite what the other ports hold, and that would pass for their originals.
  std::erase_if(tables.ports, [&](const wire::Tables::Assignment& entry) {
    const auto original = writer_->originals().find(entry.port);
    return original == writer_->originals().end() || !original->second.lanes;
  });
  tables.paths = PathSls::of(plan::path_rules(*deployment));
  tables.confirmed = report.in_sync();
  tables_ = std::make_shared<const wire::Tables>(std::move(tables));
  tables_source_ = deployment;
}

Result<Done> Runner::carry_out(const PreviewJob& job) {
  use_site(job.deployment->site);
  return Previewed{writer_->preview(job.deployment->plan.settings)};
}

Result<Done> Runner::carry_out(const WatchJob& job) {
  Watched watched;
  if (const auto sls = site_files_.site_sls(); std::exchange(file_sls_, sls) != sls) next_discovery_ = {};
  const auto change = detector_ ? detector_->poll() : discover::SubnetChange::none;
  if (change != discover::SubnetChange::none || engine_->now() >= next_discovery_) {
    watched.manager_changed = change == discover::SubnetChange::manager;
    IBSHARE_CHECK(rediscover(watched));
  } else if (job.site) {
    if (collector_site_ != job.site) collector_->set_fabric(job.site->fabric, job.collect.managers);
    collector_site_ = job.site;
    watched.messages.emplace_back(wire::take_readings(job.collect, *collector_, *engine_));
  }
  return watched;
}

Result<> Runner::rediscover(Watched& watched) {
  next_discovery_ = {};
  IBSHARE_TRY(found, uplink_.discover(*engine_));
  detector_.reset();
  discovery_ = std::move(found);
  detector_.emplace(*engine_, *discovery_, uplink_.port().guid);

  const wire::Manager manager = describe_manager(*discovery_, config_);
  const bool settled = discovery_->unanswered == 0 && manager.state != wire::ManagerState::discovering;
  next_discovery_ = engine_->now() + (settled ? config_.rediscover : std::chrono::seconds(2));
  watched.messages.emplace_back(manager);
  const auto site_sls = std::bitset(file_sls_).set(discovery_->manager ? raw(discovery_->manager->sl) : 0);
  watched.messages.emplace_back(
      wire::Snapshot{++serial_, discovery_->fabric, discovery_->routes, discovery_->partitions, site_sls});
  return {};
}

}  // namespace ibshare::runner
