#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare {

// How far a counter moved. Empty means unknown, never idle: not read, not offered, stuck, or cleared.
using Increment = std::optional<std::uint64_t>;

// One port's counters since they were last read.
struct PortSample {
  PortId port{};
  Duration interval{};  // above zero
  Increment xmit_bytes;
  Increment xmit_packets;
  Increment rcv_bytes;
  Increment xmit_wait;      // ticks with data waiting and none sent; a tick's length is the device's own
  bool stuck = false;       // a counter stands at its maximum
  bool unanswered = false;  // the device did not reply
  std::vector<std::uint64_t> xmit_bytes_by_sl;  // 16 values, or empty where unknown
};

// A packet that a switch marked.
struct CongestionEvent {
  Lid source{};
  Lid destination{};
  Sl sl{};
};

// What a switch logged since its log was last read.
struct CongestionLog {
  NodeId node{};
  std::vector<PortId> marking_ports;
  std::vector<CongestionEvent> events;  // a sample: the switch keeps only the last few
};

// A host port's data counter as it stood: all that it has sent since it was last cleared.
struct SentTotal {
  PortId port{};
  std::uint64_t bytes = 0;
  TimePoint at{};
};

// One period's readings. A port that is not listed was not read this time.
struct Sweep {
  TimePoint at{};
  std::vector<PortSample> ports;
  std::vector<CongestionLog> logs;
  std::vector<SentTotal> totals;  // without counters that are stuck
};

// Ports that the controller wants read in every sweep, beyond what the collector picks itself.
struct WatchList {
  std::vector<PortId> ports;
  std::vector<PortId> by_sl;  // host ports whose per-SL counters are wanted too
  bool operator==(const WatchList&) const = default;
};

}  // namespace ibshare
