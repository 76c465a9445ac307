#include "service/fabric_runner.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ibshare::service {
namespace {

bool has_port_guid(const Fabric& fabric, Guid guid) {
  return std::ranges::any_of(fabric.ports(), [&](const Port& port) { return port.guid == guid; });
}

void add_report(apply::SyncReport& total, apply::SyncReport later) {
  total.ports_written += later.ports_written;
  total.sets += later.sets;
  total.drifted.insert(total.drifted.end(), later.drifted.begin(), later.drifted.end());
  total.unconfirmed = std::move(later.unconfirmed);
  if (later.error) total.error = std::move(later.error);
}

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

void FabricRunner::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  if (engine_) engine_->cancel();
}

void FabricRunner::resume() {
  const std::lock_guard lock(mutex_);
  cancelled_ = false;
  if (engine_) engine_->resume();
}

void FabricRunner::set_keys(mad::Keys keys) {
  const std::lock_guard lock(mutex_);
  new_keys_ = std::move(keys);
}

Outcome FabricRunner::run(const Job& job) {
  const TimePoint start = std::chrono::steady_clock::now();
  const auto* probe = std::get_if<ProbeJob>(&job);
  Outcome outcome;
  const auto keep = [&](auto result) {
    if (result) {
      outcome.result = std::move(*result);
    } else {
      outcome.result = result.error();
    }
  };
  if (const auto prepared = prepare(probe != nullptr ? probe->manager_port : Guid{}); prepared) {
    std::visit([&](const auto& each) { keep(carry_out(each)); }, job);
  } else {
    outcome.result = prepared.error();
  }
  if (engine_) outcome.mads = engine_->counts();
  outcome.took = std::chrono::steady_clock::now() - start;
  return outcome;
}

Result<> FabricRunner::open(Guid manager_port) {
  mad::UmadOptions options{config_.port, {mad::Class::subnet}, config_.pace.timeout};
  if (config_.cc) options.classes.push_back(mad::Class::congestion);
  if (!config_.plugin) options.classes.push_back(mad::Class::performance);
  // A host may have ports on several subnets. OpenSM's own is certain to be on the right one.
  const bool chosen = !config_.port.device.empty() || config_.port.number != 0 || config_.port.guid != Guid{};
  if (!chosen && manager_port != Guid{} && mad::find_local_port({.guid = manager_port})) {
    options.port.guid = manager_port;
  }
  IBSHARE_TRY(transport, mad::UmadTransport::open(options));
  transport_ = std::move(transport);
  const mad::LocalPort& port = transport_->local_port();
  port_watch_ = mad::PortWatch::open(port);
  log(Level::info, fmt::format("local port: {}/{}, {}{}", port.device, port.number, to_string(port.guid),
                               port_watch_ ? "" : ", without a verbs device"));

  const mad::Pace& pace = config_.pace;
  {
    const std::lock_guard lock(mutex_);
    engine_ = std::make_unique<mad::Engine>(*transport_, pace, config_.observe);
    if (cancelled_) engine_->cancel();
  }
  prober_ = std::make_unique<discover::Prober>(*engine_, discover::ProbeOptions{.cc = config_.cc});
  const auto persist = [this](const apply::Originals& originals) { return store_.write(originals); };
  const auto progress = [this](std::size_t done, std::size_t total) {
    done_ = done;
    total_ = total;
  };
  writer_ =
      std::make_unique<apply::Writer>(*engine_, apply::WriterOptions{config_.observe, persist, progress});
  if (!config_.plugin) collector_ = std::make_unique<collect::Collector>(*engine_);
  return {};
}

Result<> FabricRunner::follow_local_port() {
  const bool events = port_watch_ && !port_watch_->read().empty();
  reopen_ = reopen_ || events || transport_->broken();
  if (!reopen_) return {};
  engine_->drain();
  port_watch_.reset();
  IBSHARE_CHECK(transport_->reopen());
  const mad::LocalPort& port = transport_->local_port();
  if (!port.active) {
    return fail({}, fmt::format("the local port {}/{} is not active", port.device, port.number),
                "check its cable");
  }
  port_watch_ = mad::PortWatch::open(port);
  reopen_ = false;
  next_discovery_ = {};
  return {};
}

Result<> FabricRunner::prepare(Guid manager_port) {
  IBSHARE_CHECK(transport_ ? follow_local_port() : open(manager_port));
  const std::lock_guard lock(mutex_);
  if (new_keys_) engine_->set_keys(*std::exchange(new_keys_, std::nullopt));
  return {};
}

void FabricRunner::use_site(const std::shared_ptr<const Subnet>& site) {
  if (writer_site_ == site) return;
  writer_->set_fabric(site->fabric, site->survey);
  writer_site_ = site;
}

Result<Probed> FabricRunner::carry_out(const ProbeJob& job) {
  const Subnet& subnet = *job.site;
  // The same LIDs mean other devices on another subnet.
  if (const mad::LocalPort& port = transport_->local_port(); !has_port_guid(subnet.fabric, port.guid)) {
    return fail({},
                fmt::format("the local port {}/{} is not on the manager's subnet", port.device, port.number),
                "name the right one under 'port' in the configuration, and restart ibshared");
  }
  Probed probed{job.site};
  if (job.start_over) {
    prober_->forget();
    writer_->invalidate_all();
    writer_->adopt_originals(store_.read_originals(probed.damage));
    if (!probed.damage.empty() && !config_.observe) {
      std::ranges::for_each(probed.damage, Store::set_aside);
      if (const auto mended = store_.write(writer_->originals()); !mended)
        probed.damage.push_back(mended.error());
    }
  }
  Survey survey = prober_->probe(subnet.fabric);
  if (survey == job.site->survey && !subnet.survey.capabilities.empty()) return probed;
  probed.site = std::make_shared<const Subnet>(
      Subnet{subnet.fabric, subnet.routes, subnet.partitions, std::move(survey)});
  return probed;
}

Result<Synced> FabricRunner::carry_out(const SyncJob& job) {
  use_site(job.site);
  for (const PortKey name : job.rewritten) {
    if (const auto port = find_port(job.site->fabric, name); port != no_port) writer_->check(port);
  }
  done_ = total_ = 0;
  if (job.settings) {
    apply::SyncReport report = writer_->sync(*job.settings);
    if (job.read_back_mads > 0) add_report(report, writer_->audit(job.read_back_mads));
    return Synced{std::move(report)};
  }
  apply::SyncReport report = writer_->restore();
  if (report.in_sync()) {
    writer_->forget_originals();
    if (const auto stored = store_.write(writer_->originals()); !stored) report.error = stored.error();
  }
  return Synced{std::move(report)};
}

Result<Previewed> FabricRunner::carry_out(const PreviewJob& job) {
  use_site(job.deployment->site);
  return Previewed{writer_->preview(job.deployment->plan.settings)};
}

Result<Watched> FabricRunner::carry_out(const WatchJob& job) {
  Watched watched;
  const auto change = detector_ ? detector_->poll() : discover::SubnetChange::none;
  if (change != discover::SubnetChange::none || engine_->now() >= next_discovery_) {
    watched.manager_changed = change == discover::SubnetChange::manager;
    IBSHARE_CHECK(rediscover(watched));
  } else if (job.site) {
    watched.messages.emplace_back(sweep(job));
  }
  return watched;
}

Result<> FabricRunner::rediscover(Watched& watched) {
  next_discovery_ = {};
  IBSHARE_TRY(found, discover::discover(*transport_, *engine_));
  detector_.reset();
  discovery_ = std::make_unique<discover::Discovery>(std::move(found));
  detector_ =
      std::make_unique<discover::ChangeDetector>(*engine_, *discovery_, transport_->local_port().guid);

  const wire::Manager manager = describe_manager(*discovery_, config_);
  const bool settled = discovery_->unanswered == 0 && manager.state != wire::ManagerState::discovering;
  next_discovery_ = engine_->now() + (settled ? config_.rediscover : std::chrono::seconds(2));
  watched.messages.emplace_back(manager);
  watched.messages.emplace_back(
      wire::Snapshot{++serial_, discovery_->fabric, discovery_->routes, discovery_->partitions});
  return {};
}

wire::Readings FabricRunner::sweep(const WatchJob& job) {
  if (collector_site_ != job.site) {
    collector_->set_fabric(job.site->fabric, job.collect.managers);
    collector_site_ = job.site;
  }
  collector_->set_options({.cc = job.collect.cc, .clear_wait_counters = job.collect.clear_wait_counters});
  const mad::Counts before = engine_->counts();
  const TimePoint start = engine_->now();
  Sweep readings = collector_->sweep(job.collect.watch);
  return {job.collect.serial, std::move(readings), engine_->counts().sent - before.sent,
          engine_->counts().timeouts - before.timeouts, engine_->now() - start};
}

}  // namespace ibshare::service
