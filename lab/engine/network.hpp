#pragma once

#include <bit>
#include <memory>

#include "fabric/routes.hpp"
#include "lab/engine/adapter.hpp"
#include "lab/engine/arbiter.hpp"
#include "lab/engine/events.hpp"

namespace ibshare::lab {

using PacketId = std::uint32_t;

struct DataPacket {
  std::uint32_t next = nil;
  std::uint32_t qp = 0;
  std::uint32_t sequence = 0;
  PortId buffer = no_port;    // the input port that holds it
  PortId creditor = no_port;  // the port that sent it there
  Lid destination{};
  std::uint16_t bytes = 0;
  Sl sl{};
  std::uint8_t buffer_lane = 0;
  bool marked = false;
};

struct LaneState {
  int credits = 0;  // blocks free at the far end
  int held = 0;     // bytes in this end's input buffer
  int peak_held = 0;
  int passed = 0;  // bytes that other lanes have sent while this one was ready
  int worst_passed = 0;
};

// On a large fabric the engine's time goes into cache misses, so what a hop needs shares few lines.
struct alignas(64) PortState {
  Picos free_at = 0;  // the end of the last packet sent
  Picos wake_at = never;
  std::int64_t byte_time = 0;  // in 1/1024 ps, since FDR's is not whole
  LaneMap lane_map;
  std::unique_ptr<Adapter> adapter;  // made on first use
  PortId peer = no_port;
  NodeId node{};
  LaneMask starved = 0;  // lanes with a packet and too few credits
  bool stalled = false;  // some lane is starved and nothing is being sent
  bool up = false;
  bool on_switch = false;
  std::uint8_t number = 0;
  std::uint8_t port_count = 0;  // of its node
  std::uint8_t lane_count = 1;
  Lid lid{};

  alignas(64) Traffic traffic;
  Picos starved_since = 0;
  Picos drained_at = 0;

  alignas(64) std::vector<LaneMap> lane_map_by_input;  // empty while all inputs use lane_map
  std::int64_t drain_byte_time = 0;                    // 0 takes packets as fast as they come
  std::array<LaneState, max_lanes> lanes{};
  Arbiter arbiter;

  [[gnu::always_inline]] void prefetch() const {
    __builtin_prefetch(this);
    __builtin_prefetch(&traffic);
    __builtin_prefetch(&lane_map_by_input);
  }
  [[nodiscard]] Picos time_of(int bytes) const { return (bytes * byte_time + 1023) >> 10; }
  [[nodiscard]] const LaneMap& lane_map_from(std::size_t input) const {
    return lane_map_by_input.empty() ? lane_map : lane_map_by_input[input];
  }
};

struct SwitchState {
  Marking marking;
  MarkLog log;
};

struct Totals {
  std::uint64_t injected = 0;  // packets
  std::uint64_t delivered = 0;
  std::uint64_t dropped = 0;
  std::uint64_t reordered = 0;
  std::uint64_t marked = 0;
  std::uint64_t hops = 0;
};

// Calls `visit` with each lane in a mask.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(LaneMask mask, Visit&& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

// The state that every switch model shares.
struct Network {
  Network(Fabric topology, Routes tables, Hardware silicon, std::uint64_t seed);

  // Has the port look for something to send at that time, unless it will look sooner anyway.
  [[gnu::always_inline]] void wake(PortId id, Picos at) {
    PortState& port = ports[id];
    at = std::max(at, port.free_at);
    if (at >= port.wake_at) return;
    port.wake_at = at;
    events.schedule({.at = at, .port = id, .kind = EventKind::wake});
  }

  // Sends a switch model's message over a port's link. `now` can step back within an event slot, and
  // messages must not overtake each other.
  void signal_peer(PortId from, std::uint32_t item, std::uint8_t kind = 0) {
    last_signal = std::max(last_signal, now + picos(hardware.link_delay));
    events.schedule(
        {.at = last_signal, .port = ports[from].peer, .item = item, .kind = EventKind::signal, .lane = kind});
  }

  // Adds the time since the last call to the wait counters.
  void count_wait(PortState& port) const {
    if (port.starved != 0 && now > port.starved_since) {
      const auto waited = static_cast<std::uint64_t>(now - port.starved_since);
      if (port.stalled) port.traffic.wait += waited;
      for_each_lane(port.starved, [&](int lane) { port.traffic.lane_wait[lane] += waited; });
    }
    port.starved_since = now;
  }

  Adapter& adapter(PortId id);

  Fabric fabric;
  Routes routes;
  Hardware hardware;
  Random random;
  Picos now = 0;
  Picos last_signal = 0;
  EventQueue events;
  Pool<DataPacket> packets;
  ByPort<PortState> ports;
  ByNode<SwitchState> switches;
  std::vector<QueuePair> qps;
  std::vector<std::uint64_t> meters;
  Totals totals;
};

// In 1/1024 ps.
std::int64_t byte_time_at(Gbps rate);

}  // namespace ibshare::lab
