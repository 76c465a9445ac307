#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "apply/writer.hpp"
#include "base/log.hpp"
#include "discover/manager.hpp"
#include "plan/deployment.hpp"
#include "wire/messages.hpp"

// The work that needs MADs, as values: the core hands out one job at a time and gets its outcome.
namespace ibshare::runner {

struct ProbeJob {
  std::shared_ptr<const Subnet> site;
  Guid manager_port{};  // the local port to use, unless the configuration names one
  // Another manager, or the same one restarted: nothing known of the devices holds, and the originals on disk
  // may be another daemon's.
  bool start_over = false;
};

struct Probed {
  std::shared_ptr<const Subnet> site;  // the job's own if the survey is unchanged
  std::vector<Error> damage;           // of the stored originals
};

// Without the plugin, which would name the ports: why every one must be looked at.
enum class Recheck : std::uint8_t { none, drift, manager };

struct SyncJob {
  std::shared_ptr<const Deployment> deployment;
  std::shared_ptr<const Settings> settings;  // null: restore the originals
  std::vector<PortKey> rewritten;
  std::size_t read_back_mads = 0;
  Recheck recheck = Recheck::none;
};

struct Synced {
  apply::SyncReport report;
  // For the plugin: the plan's tables, for the ports whose originals are stored. Null without the plugin and
  // after a restore, and the same pointer for as long as they are the same.
  std::shared_ptr<const wire::Tables> tables;
  std::optional<Error> qos_policy_error;  // why that file is not current
};

struct PreviewJob {
  std::shared_ptr<const Deployment> deployment;
};

struct Previewed {
  std::vector<apply::Change> changes;
};

// Without the plugin: does what it would do in one period.
struct WatchJob {
  std::shared_ptr<const Subnet> site;  // null: no counters are wanted
  wire::Collect collect;
};

struct Watched {
  bool manager_changed = false;
  std::vector<wire::Message> messages;
  discover::Activity activity = discover::Activity::quiet;
};

// A host may name itself long after its link is up, and its notice of that may be lost.
struct NamesJob {
  std::shared_ptr<const Deployment> deployment;
};

struct Named {
  struct Change {
    Guid node{};
    std::string before;
    std::string after;
  };
  std::vector<Change> changes;  // each makes a member of a host that was in no tenant
};

using Job = std::variant<ProbeJob, SyncJob, PreviewJob, WatchJob, NamesJob>;
using Done = std::variant<Probed, Synced, Previewed, Watched, Named>;

struct Outcome {
  Result<Done> result;  // an error means that the local port could not be used
  mad::Counts mads;     // totals since the daemon started
  Duration took{};
};

}  // namespace ibshare::runner
