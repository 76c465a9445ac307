#pragma once

#include <set>

#include "collect/collector.hpp"
#include "intent/config.hpp"
#include "runner/jobs.hpp"
#include "runner/site_files.hpp"
#include "runner/uplink.hpp"

namespace ibshare::runner {

// Stands in for the plugin: follows the subnet manager from outside, walks the subnet, and reads counters.
class Lookout {
 public:
  // All four must outlive it.
  Lookout(const Config& config, Uplink& uplink, mad::Engine& engine, SiteFiles& site_files)
      : config_(config), uplink_(uplink), engine_(engine), site_files_(site_files), collector_(engine) {}

  Result<Watched> watch(const WatchJob& job);
  // The local port has been opened again.
  void note_port_event();
  void note_remapped(PortKey port) { remapped_.push_back(port); }
  // Ports whose maps we wrote while the manager was at work, which may have left some of each.
  std::set<PortKey> take_contested() { return std::exchange(contested_, {}); }

 private:
  bool must_walk(Watched& watched);
  void walk_when_calm();
  Result<> walk(Watched& watched);

  const Config& config_;
  Uplink& uplink_;
  mad::Engine& engine_;
  SiteFiles& site_files_;
  collect::Collector collector_;
  std::shared_ptr<const Subnet> collector_site_;

  std::optional<discover::Discovery> discovery_;
  std::optional<discover::ChangeDetector> detector_;
  mad::LocalPort walked_from_;
  PortId local_ = no_port;
  std::size_t switches_ = 0;
  std::uint64_t serial_ = 0;
  TimePoint next_walk_{};
  std::bitset<sl_count> file_sls_;  // as of the last walk

  discover::ManagerWatch manager_;
  wire::Manager described_;
  discover::Activity activity_ = discover::Activity::quiet;
  bool restarted_ = false;         // since the last walk
  std::vector<PortKey> remapped_;  // since the manager was last asked
  std::set<PortKey> contested_;
};

}  // namespace ibshare::runner
