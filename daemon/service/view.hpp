#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "apply/writer.hpp"
#include "control/controller.hpp"
#include "reconcile/status.hpp"
#include "service/registry.hpp"
#include "wire/messages.hpp"

namespace ibshare::service {

enum class State : std::uint8_t {
  waiting,    // for the subnet manager and its first sweep
  syncing,    // a new plan is on its way to the ports
  in_sync,    // every port has confirmed it
  degraded,   // there is an error among the findings
  standby,    // the master subnet manager is elsewhere
  observing,  // --observe, or after a restore
};
// "in-sync"
std::string_view to_string(State state);

struct Now {
  TimePoint steady{};
  double unix_time = 0;
};

// Totals since the daemon started, unless a name says otherwise.
struct WriterStatistics {
  mad::Counts mads;  // the daemon's own; without the plugin they include the collector's
  std::uint64_t syncs = 0;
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

// By tenant name, oldest first: at most one sample a second, and the last max_rate_samples of them.
using RateHistory = std::map<std::string, std::deque<RateSample>>;
inline constexpr std::size_t max_rate_samples = 600;

// All that a query may see. It is valid until the handler returns.
struct View {
  Now now;
  const Config& config;
  State state;
  const Findings& findings;      // errors first
  const wire::Manager* manager;  // null while there is no word of one
  const Registry& registry;      // the generation, the added tenants, and the policy even without a fabric
  // Subnet, policy, membership and plan. Null until there is a plan, and so is the controller.
  const Deployment* deployment;
  const control::Controller* controller;  // its settings() and report()
  bool writing;                           // those settings are being written, not only worked out
  bool measuring;                         // its report is of the last few periods
  const std::vector<apply::Unconfirmed>& unconfirmed;  // ports of the deployment's fabric
  const WriterStatistics& writer;
  const CollectorStatistics& collector;
  const RateHistory& rates;
};

}  // namespace ibshare::service
