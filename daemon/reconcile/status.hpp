#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <span>

#include "apply/writer.hpp"
#include "control/report.hpp"
#include "intent/config.hpp"
#include "intent/intent.hpp"
#include "usage/history.hpp"
#include "wire/messages.hpp"

namespace ibshare {

enum class State : std::uint8_t {
  waiting,    // for the subnet manager and its first sweep
  syncing,    // a new plan is on its way to the ports
  in_sync,    // every port has confirmed it
  degraded,   // there is an error among the findings
  standby,    // the master subnet manager is elsewhere
  observing,  // --observe, or after a restore
};

constexpr std::string_view to_string(State state) {
  return std::array{"waiting", "syncing", "in-sync", "degraded", "standby", "observing"}.at(raw(state));
}

// Totals since the daemon started, unless a name says otherwise.
struct WriterStatistics {
  mad::Counts mads;  // the daemon's own; without the plugin they include the collector's
  std::uint64_t ports_written = 0;
  std::uint64_t drifted_ports = 0;
  Duration last_sync_took{};

  struct Drift {
    double unix_time = 0;
    std::string port;
  };
  std::deque<Drift> recent_drift;  // oldest first, and at most max_recent_drift
  static constexpr std::size_t max_recent_drift = 64;
};

struct CollectorStatistics {
  std::uint64_t sweeps = 0;
  std::uint64_t mads = 0;
  std::uint64_t timeouts = 0;
  std::optional<TimePoint> last_sweep_at;
  Duration last_sweep_took{};
  Duration last_step_took{};  // the controller's
};

// A revision that replaced the policy, or made tenants come or go.
struct Changed {
  intent::Revision revision = 0;
  intent::Revision confirmed_before = 0;  // the latest that the ports had confirmed by then
  bool policy = false;
  bool restored = false;
  std::vector<std::string> tenants;
};

// A dry run, of which one is kept. Its changes are null until the ports have been read.
struct Preview {
  std::uint64_t ticket = 0;
  std::shared_ptr<const Deployment> deployment;
  std::shared_ptr<const std::vector<apply::Change>> changes;
};

// What the tenants sent at one time, sorted by a hash of their names, which take more memory than their
// rates.
struct Rates {
  static constexpr std::hash<std::string> key_of{};
  double unix_time = 0;
  std::vector<std::pair<std::size_t, Gbps>> gbps;
};
inline constexpr std::size_t max_rate_samples = 600;

struct RateSample {
  double unix_time = 0;
  Gbps gbps = 0;
};

// All that is known at one moment. Nothing in it changes once it is published, so any thread may read it.
struct Status {
  // Of a plan that nothing has measured or tuned.
  static Status of(const std::shared_ptr<const Deployment>& planned) {
    return {.deployment = planned, .settings{planned, &planned->plan.settings}};
  }

  std::shared_ptr<const Deployment> deployment;   // null until there is a plan, and so are the settings
  std::shared_ptr<const Settings> settings;       // the plan's, as the loop has tuned them
  std::shared_ptr<const control::Report> report;  // null without recent counters
  bool writing = true;                            // the settings are being written, not only worked out
  bool cc_allowed = true;                         // false where the operator has turned it off

  // The rest is a daemon's only.
  const Config* config = nullptr;
  std::shared_ptr<const intent::Intent> intent;
  Now now;
  State state = State::waiting;
  Findings findings;  // its own, errors first
  std::optional<wire::Manager> manager;
  // The last sync of this deployment's subnet, and the steps done of the one under way, and their total.
  std::shared_ptr<const apply::SyncReport> sync = std::make_shared<apply::SyncReport>();
  std::pair<std::size_t, std::size_t> sync_steps;
  bool confirmed = false;                   // every port holds the intent's revision, or has been restored
  intent::Revision confirmed_revision = 0;  // the latest of which that has been true
  std::deque<std::shared_ptr<const Changed>> changes;  // the last few, oldest first
  Preview preview;
  WriterStatistics writer;
  CollectorStatistics collector;
  std::shared_ptr<const std::vector<SentTotal>> sent;  // in the last sweep
  std::shared_ptr<const usage::Usage> usage = std::make_shared<const usage::Usage>();
  std::deque<std::shared_ptr<const Rates>> rates;  // oldest first, and at most one a second

  [[nodiscard]] std::vector<RateSample> rates_of(const std::string& tenant) const {
    std::vector<RateSample> samples;
    const std::size_t key = Rates::key_of(tenant);
    for (const auto& each : rates) {
      const auto found = std::ranges::lower_bound(each->gbps, std::pair(key, Gbps{0}));
      if (found != each->gbps.end() && found->first == key)
        samples.push_back({each->unix_time, found->second});
    }
    return samples;
  }

  // These need a deployment.
  [[nodiscard]] const Fabric& fabric() const { return deployment->subnet.fabric; }
  [[nodiscard]] const std::string& name(TenantId tenant) const {
    return deployment->policy.tenants[tenant].name;
  }
  [[nodiscard]] Gbps capacity(PortId port) const { return fabric()[port].link.gbps(); }
  // Jitter in when a counter is read can make a full link seem more than full.
  [[nodiscard]] Gbps at_most_full(PortId port, Gbps measured) const {
    return std::min(measured, capacity(port));
  }
  [[nodiscard]] std::span<const control::RootReport> roots() const {
    return report ? report->roots : std::span<const control::RootReport>();
  }
  [[nodiscard]] std::span<const control::SenderReport> senders() const {
    return report ? report->senders : std::span<const control::SenderReport>();
  }
  // All unknown without a report.
  [[nodiscard]] control::TenantReport measured(TenantId tenant) const {
    return report && raw(tenant) < report->tenants.size() ? report->tenants[tenant] : control::TenantReport();
  }
  // Null where the tenant's routes do not cross the link.
  [[nodiscard]] const plan::Claim* claim(PortId port, TenantId tenant) const {
    return port != no_port && deployment->plan.links[port] ? deployment->plan.links[port]->find(tenant)
                                                           : nullptr;
  }
  // On its tightest link.
  [[nodiscard]] Gbps guarantee(TenantId tenant) const {
    const plan::Claim* tightest = claim(deployment->plan.tenants[tenant].tightest_link, tenant);
    return tightest != nullptr ? tightest->guarantee : 0;
  }
};

}  // namespace ibshare
