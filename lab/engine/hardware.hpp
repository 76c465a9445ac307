#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>

#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::lab {

// Engine time. 64 bits of picoseconds last 106 days.
using Picos = std::int64_t;
inline constexpr Picos never = std::numeric_limits<Picos>::max();
constexpr Picos picos(Duration duration) { return duration.count() * 1000; }

inline constexpr int max_lanes = 8;
inline constexpr int block_bytes = 64;  // the unit of credits and of arbitration weights
constexpr int blocks(int bytes) { return static_cast<int>((bytes + block_bytes - 1U) / block_bytes); }

// Whether an arbitration entry that overdraws its weight repays that on its next turn.
enum class ArbiterKind : std::uint8_t { whole_packet, deficit };
// Whether a CC table entry is a gap after the packet or the time from one start to the next.
enum class CctKind : std::uint8_t { gap, interval };
// What a rate limiter does with a Set: all of it, answers with an error, keeps the value and lets traffic
// pass, echoes the value and keeps the old one, or never answers.
enum class LimiterKind : std::uint8_t { works, refuses, inert, forgets, silent };
enum class SwitchKind : std::uint8_t { infiniband, fbicm, telemetry, pause };

// What the silicon is like. Nothing here can be changed by a MAD.
struct Hardware {
  int lanes = 4;                     // 1, 2, 4 or 8
  std::map<NodeId, int> node_lanes;  // exceptions; a link runs the fewer of its two ends
  ArbiterKind arbiter = ArbiterKind::whole_packet;
  CctKind cct = CctKind::gap;
  SwitchKind switches = SwitchKind::infiniband;
  bool adaptive_routing = false;  // each packet takes the least loaded shortest path
  bool sl2vl_by_input = true;     // false: an output keeps one map, the last written
  int buffer_bytes = 128 * 1024;  // for each lane of each input port
  int congested_flow_queues = 4;  // for each input port of an FBICM switch
  Duration link_delay{200};       // cable and forwarding, each hop
  Duration becn_delay{2000};      // from a marked packet's delivery to its sender's reaction
  std::map<PortId, Gbps> drain;   // hosts that take in less than their link carries
  bool rate_limiters = false;     // adapters have one for each SL
  LimiterKind limiter = LimiterKind::works;
  double limiter_unit = 1;  // Mb/s

  [[nodiscard]] int lanes_of(NodeId node) const {
    const auto found = node_lanes.find(node);
    return found == node_lanes.end() ? lanes : found->second;
  }
};

// Traffic from one host port to another.
struct Flow {
  PortId from{};
  PortId to{};
  Sl sl{};
  std::uint32_t meter = 0;  // delivered bytes add up under this index
  Gbps rate = 0;            // 0 is unlimited
  int qps = 1;
  int mtu = max_mtu_bytes;
  Picos start = 0;
  Picos stop = never;
  Picos on = 0;  // from `start`, it sends for `on` and rests for `off`, in turn
  Picos off = 0;
  double weight = 1;  // known to senders only under SwitchKind::telemetry

  // The first time from `at` when it is on, or never.
  [[nodiscard]] Picos next_on(Picos at) const {
    at = std::max(at, start);
    if (off > 0) {
      const Picos phase = (at - start) % (on + off);
      if (phase >= on) at += on + off - phase;
    }
    return at < stop ? at : never;
  }
  // When it goes off, given that it is on at `at`.
  [[nodiscard]] Picos next_off(Picos at) const {
    return off > 0 ? std::min(stop, at + on - (at - start) % (on + off)) : stop;
  }
};

}  // namespace ibshare::lab
