#include "runner/runner.hpp"

#include <fmt/core.h>

#include "discover/link_speeds.hpp"
#include "runner/late_names.hpp"
#include "runner/site_tables.hpp"

namespace ibshare::runner {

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
  if (!config_.plugin) lookout_.emplace(config_, uplink_, *engine_, site_files_);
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
    if (lookout_) lookout_->note_port_event();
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
  order_source_.reset();
}

// The links that carry a guarantee, and their switches' congestion settings.
void Runner::protect_first(const std::shared_ptr<const Deployment>& deployment) {
  if (std::exchange(order_source_, deployment).lock() == deployment) return;
  const Fabric& fabric = deployment->subnet.fabric;
  ByPort<bool> urgent(fabric.ports().size());
  for (const PortId port : urgent.ids()) {
    const auto& link = deployment->plan.links[port];
    if (link && link->promised > 0) urgent[port] = urgent[fabric.node_of(port).port0] = true;
  }
  writer_->put_first([&](PortId port) -> bool { return urgent[port]; });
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
  auto faster = config_.plugin ? discover::with_true_speeds(*engine_, subnet.fabric) : std::nullopt;
  if (survey == subnet.survey && !faster) return probed;
  probed.site =
      std::make_shared<const Subnet>(Subnet{std::move(faster).value_or(subnet.fabric), subnet.routes,
                                            subnet.partitions, std::move(survey), subnet.site_sls});
  return probed;
}

Result<Done> Runner::carry_out(const SyncJob& job) {
  use_site(job.deployment->site);
  for (const PortKey key : job.rewritten) writer_->check(find_port(writer_site_->fabric, key));
  if (job.recheck == Recheck::drift) writer_->invalidate_all();
  if (job.recheck == Recheck::manager) {
    for (const PortId port : writer_site_->fabric.ports().ids()) writer_->check(port);
    for (const PortKey key : lookout_->take_contested())
      writer_->check_whole(find_port(writer_site_->fabric, key));
  }
  protect_first(job.deployment);
  done_ = total_ = 0;
  if (!job.settings) {
    tables_source_.reset();
    return Synced{learn_from(writer_->restore()), nullptr, error_of(site_files_.keep_current(nullptr))};
  }
  apply::SyncReport report = writer_->sync(*job.settings);
  if (job.read_back_mads > 0) report.add(writer_->audit(job.read_back_mads, config_.plugin));
  report = learn_from(std::move(report));
  if (config_.plugin) keep_tables(job.deployment, report);
  return Synced{std::move(report), tables_, error_of(site_files_.keep_current(job.deployment))};
}

apply::SyncReport Runner::learn_from(apply::SyncReport report) {
  for (const PortId port : report.one_map) prober_->note_one_map(key_of(writer_site_->fabric, port));
  for (const PortId port : report.cc_rejected) prober_->note_cc_rejected(key_of(writer_site_->fabric, port));
  for (const PortId port : report.limits_rejected)
    prober_->note_limits_rejected(key_of(writer_site_->fabric, port));
  for (const PortId port : report.limits_overwritten)
    prober_->note_limits_overwritten(key_of(writer_site_->fabric, port));
  for (const PortId port : report.other_lanes) prober_->note_other_lanes(key_of(writer_site_->fabric, port));
  for (const PortId port : std::exchange(report.remapped, {})) {
    if (lookout_) lookout_->note_remapped(key_of(writer_site_->fabric, port));
  }
  return report;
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

Result<Done> Runner::carry_out(const WatchJob& job) { return lookout_->watch(job); }

Result<Done> Runner::carry_out(const NamesJob& job) {
  return read_late_names(*engine_, *job.deployment, config_.node_names, next_name_);
}

}  // namespace ibshare::runner
