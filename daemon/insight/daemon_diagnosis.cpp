#include <fmt/format.h>

#include <algorithm>

#include "insight/diagnosis.hpp"

namespace ibshare::insight {
namespace {

// Drift is repaired as it is found, so it stays a warning only this long.
constexpr int drift_warning_minutes = 15;

void add_own_findings(const Status& status, Findings& out) {
  for (Finding finding : status.findings) {
    // The daemon waits patiently for the plugin, but until it comes nothing is measured or enforced.
    if (finding.id == "no-plugin") finding.severity = Severity::error;
    if (finding.remedy.empty() && finding.severity != Severity::note)
      finding.remedy = "see the logs of ibshared and OpenSM";
    out.push_back(std::move(finding));
  }
}

void describe_daemon(const Status& status, Findings& out) {
  const auto& generation = status.intent->generation;
  out.push_back({Stage::manager, Severity::note, "daemon",
                 fmt::format("ibshared {} is {}, {} the plugin", IBSHARE_VERSION, to_string(status.state),
                             status.config->plugin ? "with" : "without")});
  if (status.manager) {
    const std::string& engine = status.manager->routing_engine;
    out.push_back(
        {Stage::manager, Severity::note, "manager",
         fmt::format("{} is {} at {}{}",
                     status.manager->version.empty() || !status.config->plugin ? "the manager"
                                                                               : status.manager->version,
                     to_string(status.manager->state), ibshare::to_string(status.manager->port_guid),
                     engine.empty() ? "" : ", with " + engine + " routing")});
  }
  if (status.state == State::standby) {
    out.push_back({Stage::manager, Severity::warning, "standby", "this daemon neither measures nor writes",
                   "run this command beside the master subnet manager ('sminfo' finds it)"});
  } else if (status.state == State::waiting && !status.writing &&
             (status.manager || !status.config->plugin)) {
    out.push_back({Stage::manager, Severity::warning, "waiting", "the subnet has not been surveyed yet",
                   "wait for the subnet manager's sweep; if it lasts, see its log"});
  }
  if (generation.number == 0) return;
  out.push_back({Stage::policy, Severity::note, "generation",
                 fmt::format("generation {} of {}", generation.number, generation.policy.file)});
}

void describe_drift(const Status& status, Findings& out) {
  std::vector<std::string> ports;
  for (const WriterStatistics::Drift& drift : status.writer.recent_drift) {
    const bool recent = status.now.unix_time - drift.unix_time < drift_warning_minutes * 60;
    if (recent && std::ranges::find(ports, drift.port) == ports.end()) ports.push_back(drift.port);
  }
  if (ports.empty()) return;
  out.push_back({Stage::tables, Severity::warning, "drift",
                 fmt::format("drift: another writer changed {} in the last {} minutes{}", some_of(ports),
                             drift_warning_minutes,
                             status.writing ? "; ibshared has written its own values again" : ""),
                 "look for a second subnet manager ('saquery -s'), a fabric manager, or a script that runs "
                 "ibccconfig"});
}

void describe_tables(const Status& status, Findings& out) {
  if (!status.writing) {
    out.push_back({Stage::tables, Severity::note, "not-writing", "nothing is being written"});
  } else if (status.state == State::syncing) {
    out.push_back({Stage::tables, Severity::note, "syncing", "a new plan is on its way to the ports"});
  } else if (status.sync->unconfirmed.empty()) {
    out.push_back({Stage::tables, Severity::note, "confirmed",
                   fmt::format("every port has confirmed its settings; drifted since the start: {}",
                               status.writer.drifted_ports)});
  }
  if (status.writing && status.config->read_back_rate == 0) {
    out.push_back({Stage::tables, Severity::warning, "no-read-back",
                   "tables are not read back, so drift goes unseen", "set read_back_rate above 0"});
  }
  describe_drift(status, out);
}

void describe_collector(const Status& status, Findings& out) {
  const CollectorStatistics& collector = status.collector;
  if (!status.report) {
    out.push_back({Stage::counters, Severity::warning, "not-measuring",
                   "there are no recent counters, so rates, SLs, guarantees and congestion are not checked",
                   "just after a start, try again; otherwise see the logs of ibshared and OpenSM"});
    return;
  }
  const std::string pace =
      fmt::format("the last sweep took {:.0f} ms of a {:.0f} ms period",
                  seconds(collector.last_sweep_took) * 1e3, seconds(status.config->period) * 1e3);
  if (collector.last_sweep_took > status.config->period) {
    out.push_back({Stage::counters, Severity::warning, "slow-sweep", pace,
                   "raise 'period', or 'window' and 'max_rate' under 'mads'"});
  } else {
    out.push_back(
        {Stage::counters, Severity::note, "sweeps",
         fmt::format("{}; {} of {} MADs have timed out", pace, collector.timeouts, collector.mads)});
  }
}

}  // namespace

Findings diagnose_daemon(const Status& status) {
  Findings out;
  describe_daemon(status, out);
  add_own_findings(status, out);
  if (status.deployment && status.state != State::standby) {
    describe_tables(status, out);
    describe_collector(status, out);
    std::ranges::move(diagnose(status), std::back_inserter(out));
  }
  sort_findings(out);
  return out;
}

}  // namespace ibshare::insight
