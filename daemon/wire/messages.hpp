#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.hpp"
#include "fabric/path_sls.hpp"
#include "fabric/port_key.hpp"
#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"
#include "fabric/sweep.hpp"
#include "mad/pace.hpp"
#include "wire/socket.hpp"

namespace ibshare::wire {

// A frame is "IBSH", this version and the body's length, both 32-bit little-endian, four zeros, the body.
inline constexpr std::uint32_t protocol_version = 1;
// The forwarding tables of a subnet that fills the LID space come to about 300 MB.
inline constexpr std::size_t max_plugin_frame_bytes = std::size_t{512} << 20;
inline constexpr std::size_t max_daemon_frame_bytes = std::size_t{32} << 20;

enum class ManagerState : std::uint8_t { discovering, standby, master };
std::string_view to_string(ManagerState state);

// From the plugin: first on each connection, then on every change and once a second as a heartbeat.
struct Manager {
  ManagerState state = ManagerState::discovering;
  std::string version;
  Guid port_guid{};
  bool qos = true;
  bool congestion_control = false;
  std::string routing_engine;        // the one that made the current routes
  bool engine_owns_lanes = false;    // it picks SLs or lanes to avoid credit loops
  std::vector<Guid> other_managers;  // their port GUIDs
  std::string collector_error;       // why counters cannot be read
  std::string cache_error;           // why the plugin's copy of the tables cannot be stored
  bool operator==(const Manager&) const = default;
};

// From the plugin, while it is beside the master. Port and node ids in other messages refer to the snapshot
// with their serial.
struct Snapshot {
  std::uint64_t serial = 0;
  Fabric fabric;
  Routes routes;
  Partitions partitions;
  std::bitset<sl_count> site_sls;
};

// From the plugin: ports whose lane tables OpenSM has just written.
struct Rewritten {
  std::vector<PortKey> ports;
};

// From the plugin, once a period.
struct Readings {
  std::uint64_t serial = 0;
  Sweep sweep;
  std::uint64_t mads = 0;  // sent for this sweep
  std::uint64_t timeouts = 0;
  Duration took{};
};

// From the daemon: what to read, and how.
struct Collect {
  std::uint64_t serial = 0;
  Duration period{};  // zero stops the collector
  WatchList watch;
  std::vector<Lid> managers;
  bool cc = false;
  bool clear_wait_counters = false;
  std::uint64_t cc_key = 0;
  mad::Pace pace;
  std::vector<std::pair<Guid, std::uint64_t>> cc_keys;  // of the switches that have their own
  bool operator==(const Collect&) const = default;
};

// From the daemon: what OpenSM should write when it writes. A port that is not listed gets OpenSM's own.
struct Tables {
  struct Assignment {
    PortKey port;
    std::uint32_t lanes = 0;  // an index into Tables::lanes
    bool operator==(const Assignment&) const = default;
  };

  bool confirmed = false;  // the ports hold these already, so OpenSM need not catch up
  std::vector<LaneTables> lanes;
  std::vector<Assignment> ports;  // sorted by name
  PathSls paths;                  // for path records that would have the default SL
  bool operator==(const Tables&) const = default;

  [[nodiscard]] bool empty() const { return ports.empty() && paths.ends.empty(); }
  [[nodiscard]] const LaneTables* find(PortKey port) const;
};

Tables tables_of(const Fabric& fabric, const Settings& settings);

using Message = std::variant<Manager, Snapshot, Rewritten, Readings, Collect, Tables>;

// Each returns a whole frame.
std::string encode(const Manager& manager);
std::string encode(const Snapshot& snapshot);
std::string encode(const Rewritten& rewritten);
std::string encode(const Readings& readings);
std::string encode(const Collect& collect);
std::string encode(const Tables& tables);

// The version in a frame's header, if the bytes start with one.
std::optional<std::uint32_t> frame_version(std::string_view bytes);
// Of the whole frame whose header the bytes start with.
Result<std::size_t> frame_size(std::string_view bytes, std::size_t max_bytes);
// Reads exactly one frame. Any bytes are safe, and a snapshot or tables that it returns are consistent.
Result<Message> decode(std::string_view frame);

// Whether every id in a sweep exists in its snapshot's fabric, which decoding cannot know.
bool fits(const Sweep& sweep, const Fabric& fabric);

}  // namespace ibshare::wire
