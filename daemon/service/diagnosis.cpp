#include "service/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "insight/diagnosis.hpp"

namespace ibshare::service {
namespace {

// Drift is repaired as it is found, so it stays a warning only this long.
constexpr int drift_warning_minutes = 15;

Stage stage_of(std::string_view id) {
  if (id == "ports-unanswered") return Stage::capabilities;
  if (id == "policy-refused" || id == "no-plan" || id.starts_with("state-")) return Stage::policy;
  if (id == "ports-unconfirmed" || id == "originals-not-saved" || id == "restored") return Stage::tables;
  if (id == "manager-sets-cc") return Stage::cc;
  if (id == "no-counters") return Stage::counters;
  return id == "overbooked" ? Stage::guarantees : Stage::manager;
}

void add_own_findings(const View& view, ibshare::Findings& out) {
  for (const Finding& finding : view.findings) {
    // The daemon waits patiently for the plugin, but until it comes nothing is measured or enforced.
    const auto level = finding.id == "no-plugin" ? ibshare::Severity::error
                                                 : static_cast<ibshare::Severity>(finding.severity);
    const bool needs_remedy = finding.detail.remedy.empty() && level != ibshare::Severity::note;
    out.push_back({stage_of(finding.id), level, finding.id,
                   Error{finding.detail.where, finding.detail.what}.text(),
                   needs_remedy ? "see the logs of ibshared and OpenSM" : finding.detail.remedy});
  }
}

void describe_daemon(const View& view, ibshare::Findings& out) {
  const auto& generation = view.registry.generation();
  out.push_back({Stage::manager, ibshare::Severity::note, "daemon",
                 fmt::format("ibshared {} is {}, {} the plugin", IBSHARE_VERSION, to_string(view.state),
                             view.config.plugin ? "with" : "without")});
  if (view.manager != nullptr) {
    const std::string& engine = view.manager->routing_engine;
    out.push_back({Stage::manager, ibshare::Severity::note, "manager",
                   fmt::format("{} is {} at {}{}",
                               view.manager->version.empty() ? "the manager" : view.manager->version,
                               to_string(view.manager->state), ibshare::to_string(view.manager->port_guid),
                               engine.empty() ? "" : ", with " + engine + " routing")});
  }
  if (view.state == State::standby) {
    out.push_back({Stage::manager, ibshare::Severity::warning, "standby",
                   "this daemon neither measures nor writes",
                   "run this command beside the master subnet manager ('sminfo' finds it)"});
  } else if (view.state == State::waiting && (view.manager != nullptr || !view.config.plugin)) {
    out.push_back({Stage::manager, ibshare::Severity::warning, "waiting",
                   "the subnet has not been surveyed yet",
                   "wait for the subnet manager's sweep; if it lasts, see its log"});
  }
  if (generation.number == 0) return;
  out.push_back({Stage::policy, ibshare::Severity::note, "generation",
                 fmt::format("generation {} of {}", generation.number, generation.policy.file)});
}

void describe_drift(const View& view, ibshare::Findings& out) {
  std::vector<std::string> ports;
  for (const WriterStatistics::Drift& drift : view.writer.recent_drift) {
    const bool recent = view.now.unix_time - drift.unix_time < drift_warning_minutes * 60;
    if (recent && std::ranges::find(ports, drift.port) == ports.end()) ports.push_back(drift.port);
  }
  if (ports.empty()) return;
  out.push_back(
      {Stage::tables, ibshare::Severity::warning, "drift",
       fmt::format("drift: another writer changed {} in the last {} minutes{}", insight::some_of(ports),
                   drift_warning_minutes, view.writing ? "; ibshared has written its own values again" : ""),
       "look for a second subnet manager ('saquery -s'), a fabric manager, or a script that runs "
       "ibccconfig"});
}

void describe_tables(const View& view, ibshare::Findings& out) {
  if (!view.writing) {
    out.push_back({Stage::tables, ibshare::Severity::note, "not-writing", "nothing is being written"});
  } else if (view.state == State::syncing) {
    out.push_back(
        {Stage::tables, ibshare::Severity::note, "syncing", "a new plan is on its way to the ports"});
  } else if (view.unconfirmed.empty()) {
    out.push_back({Stage::tables, ibshare::Severity::note, "confirmed",
                   fmt::format("every port has confirmed its settings; drifted since the start: {}",
                               view.writer.drifted_ports)});
  }
  if (view.writing && view.config.read_back_rate == 0) {
    out.push_back({Stage::tables, ibshare::Severity::warning, "no-read-back",
                   "tables are not read back, so drift goes unseen", "set read_back_rate above 0"});
  }
  describe_drift(view, out);
}

void describe_collector(const View& view, ibshare::Findings& out) {
  const CollectorStatistics& collector = view.collector;
  if (!view.measuring) {
    out.push_back({Stage::counters, ibshare::Severity::warning, "not-measuring",
                   "there are no recent counters, so rates, SLs, guarantees and congestion are not checked",
                   "just after a start, try again; otherwise see the logs of ibshared and OpenSM"});
    return;
  }
  const std::string pace =
      fmt::format("the last sweep took {:.0f} ms of a {:.0f} ms period",
                  seconds(collector.last_sweep_took) * 1e3, seconds(view.config.period) * 1e3);
  if (collector.last_sweep_took > view.config.period) {
    out.push_back({Stage::counters, ibshare::Severity::warning, "slow-sweep", pace,
                   "raise 'period', or 'window' and 'max_rate' under 'mads'"});
  } else {
    out.push_back(
        {Stage::counters, ibshare::Severity::note, "sweeps",
         fmt::format("{}; {} of {} MADs have timed out", pace, collector.timeouts, collector.mads)});
  }
}

}  // namespace

std::optional<Status> scene_of(const View& view) {
  if (view.deployment == nullptr) return std::nullopt;
  return Status{view.registry.deployment(), view.controller->settings(),
                view.measuring ? view.controller->report() : nullptr, view.writing, view.config.cc};
}

ibshare::Findings diagnose(const View& view) {
  ibshare::Findings out;
  describe_daemon(view, out);
  add_own_findings(view, out);
  if (const auto status = scene_of(view); status && view.state != State::standby) {
    describe_tables(view, out);
    describe_collector(view, out);
    std::ranges::move(insight::diagnose(*status), std::back_inserter(out));
  }
  insight::sort_findings(out);
  return out;
}

}  // namespace ibshare::service
