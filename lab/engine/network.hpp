#pragma once

#include <bit>
#include <memory>

#include "fabric/routes.hpp"
#include "fabric/shortest_paths.hpp"
#include "lab/engine/adapter.hpp"
#include "lab/engine/arbiter.hpp"
#include "lab/engine/events.hpp"
#include "lab/engine/pool.hpp"

namespace ibshare::lab {

using PacketId = std::uint32_t;

struct alignas(32) DataPacket {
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
};

// On a large fabric the engine's time goes into cache misses, so what a hop needs shares few lines.
struct alignas(64) PortState {
  Picos free_at = 0;  // the end of the last packet sent
  Picos wake_at = never;
  LaneMap lane_map;
  std::unique_ptr<Adapter> adapter;  // made on first use
  std::int32_t byte_time = 0;        // in 1/1024 ps, since FDR's is not whole
  PortId peer = no_port;
  NodeId node{};
  LaneMask starved = 0;  // lanes with a packet and too few credits
  bool stalled = false;  // some lane is starved and nothing is being sent
  bool up = false;
  bool on_switch = false;
  bool maps_differ = false;  // so that lane_map_by_input holds
  bool drains = false;       // slower than its link, at drain_byte_time
  std::uint8_t number = 0;
  std::uint8_t port_count = 0;  // of its node
  std::uint8_t lane_count = 1;
  Lid lid{};

  alignas(64) std::array<LaneState, max_lanes> lanes{};
  Arbiter arbiter;
  Traffic traffic;

  Picos starved_since = 0;
  Picos drained_at = 0;
  std::int64_t drain_byte_time = 0;
  std::vector<LaneMap> lane_map_by_input;
  std::array<int, max_lanes> worst_passed{};

  [[gnu::always_inline]] void prefetch_credits() const {
    __builtin_prefetch(this);
    __builtin_prefetch(&lanes);
  }
  [[gnu::always_inline]] void prefetch_to_receive() const {
    prefetch_credits();
    __builtin_prefetch(&traffic);
  }
  [[gnu::always_inline]] void prefetch_to_send(Sl sl = {}) const {
    prefetch_to_receive();
    __builtin_prefetch(&arbiter);
    __builtin_prefetch(&traffic.xmit_bytes_by_sl[raw(sl)]);
  }
  [[nodiscard]] Picos time_of(int bytes) const { return (Picos{bytes} * byte_time + 1023) >> 10; }
  [[nodiscard]] const LaneMap& lane_map_from(std::size_t input) const {
    return maps_differ ? lane_map_by_input[input] : lane_map;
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
  std::optional<ShortestPaths> paths;  // under adaptive routing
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
