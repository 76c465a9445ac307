#include "lab/engine/network.hpp"

#include <cmath>

namespace ibshare::lab {
namespace {

// What OpenSM programs with `qos TRUE` and no other option: its lane numbers wrap at the link's count.
void power_on(PortState& port) {
  ArbiterEntries high{};
  ArbiterEntries low{};
  for (int i = 0; i < arbiter_entries; ++i) {
    const auto lane = static_cast<std::uint8_t>(i % port.lane_count);
    high[i] = {lane, static_cast<std::uint8_t>(i == 0 ? 4 : 0)};
    low[i] = {lane, static_cast<std::uint8_t>(i == 0 ? 0 : 4)};
  }
  port.arbiter.high.program(high);
  port.arbiter.low.program(low);
  for (int sl = 0; sl < 16; ++sl) port.lane_map.set(sl, (sl == 15 ? 7 : sl) % port.lane_count);
}

}  // namespace

std::int64_t byte_time_at(Gbps rate) { return static_cast<std::int64_t>(std::ceil(8000 * 1024 / rate)); }

Network::Network(Fabric topology, Routes tables, Hardware silicon, std::uint64_t seed)
    : fabric(std::move(topology)),
      routes(std::move(tables)),
      hardware(std::move(silicon)),
      random(seed),
      switches(fabric.nodes().size()) {
  reserve_on_huge_pages(ports, fabric.ports().size());
  ports.resize(fabric.ports().size());
  routes.tables.resize(fabric.nodes().size());
  if (hardware.adaptive_routing) paths.emplace(fabric);
  for (const PortId id : ports.ids()) {
    const Port& cabled = fabric[id];
    PortState& port = ports[id];
    port.peer = cabled.peer;
    port.node = cabled.node;
    port.number = cabled.number;
    port.port_count = fabric[cabled.node].port_count;
    port.lid = cabled.lid;
    port.up = cabled.linked();
    port.on_switch = fabric[cabled.node].is_switch();
    port.byte_time = static_cast<std::int32_t>(byte_time_at(cabled.link.gbps()));
    const NodeId far_node = cabled.linked() ? fabric[cabled.peer].node : cabled.node;
    port.lane_count =
        static_cast<std::uint8_t>(std::min(hardware.lanes_of(cabled.node), hardware.lanes_of(far_node)));
    for (LaneState& lane : port.lanes) lane.credits = hardware.buffer_bytes / block_bytes;
    power_on(port);
  }
  for (const auto& [id, rate] : hardware.drain) {
    ports[id].drains = true;
    ports[id].drain_byte_time = byte_time_at(rate);
  }
}

Adapter& Network::adapter(PortId id) {
  std::unique_ptr<Adapter>& made = ports[id].adapter;
  if (!made) made = std::make_unique<Adapter>();
  return *made;
}

}  // namespace ibshare::lab
