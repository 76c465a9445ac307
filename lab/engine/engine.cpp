#include "lab/engine/engine.hpp"

#include <cassert>
#include <cmath>
#include <utility>

namespace ibshare::lab {
namespace {

std::unique_ptr<Simulator> simulator_for(Network& network) {
  if (network.hardware.switches == SwitchKind::infiniband) return simulate_infiniband(network);
  if (network.hardware.switches == SwitchKind::fbicm) return simulate_fbicm(network);
  return simulate_telemetry(network);
}

Picos spacing_at(const QueuePair& qp, Gbps rate) {
  return rate > 0 ? std::llround(qp.bytes * 8000.0 * qp.flow.qps / rate) : 0;
}

}  // namespace

Engine::Engine(Fabric fabric, Routes routes, Hardware hardware, std::uint64_t seed)
    : net_(std::make_unique<Network>(std::move(fabric), std::move(routes), std::move(hardware), seed)),
      simulator_(simulator_for(*net_)) {}

FlowHandle Engine::add_flow(const Flow& flow) {
  Network& net = *net_;
  const PortState& port = net.ports[flow.from];
  assert(!port.on_switch && port.peer != no_port && flow.qps > 0 && flow.mtu <= max_mtu_bytes);
  Adapter& adapter = net.adapter(flow.from);
  const Reaction& reaction = adapter.cc.reactions[raw(flow.sl)];
  if (adapter.find(flow.sl) == nullptr) {
    adapter.queues.push_back({.sl = flow.sl});
    adapter.queues.back().limiter.retime(reaction, net.now, net.random);
  }
  if (net.meters.size() <= flow.meter) net.meters.resize(flow.meter + 1);

  const FlowHandle handle{static_cast<std::uint32_t>(net.qps.size()), static_cast<std::uint32_t>(flow.qps)};
  for (std::uint32_t index = handle.first; index < handle.first + handle.count; ++index) {
    QueuePair qp{.flow = flow, .bytes = flow.mtu + packet_overhead_bytes};
    qp.spacing = spacing_at(qp, flow.rate);
    // Senders that began in the same picosecond would stay in lockstep, as real ones never do.
    qp.due = std::max(flow.start, net.now) + net.random.below(std::max(qp.spacing, port.time_of(qp.bytes)));
    qp.limiter.retime(reaction, net.now, net.random);
    adapter.find(flow.sl)->add({qp.due, index});
    adapter.qps.push_back(index);
    net.qps.push_back(qp);
  }
  nudge(flow.from);
  return handle;
}

void Engine::stop_flow(FlowHandle flow) {
  for (QueuePair& qp : std::span(net_->qps).subspan(flow.first, flow.count)) qp.flow.stop = net_->now;
}

void Engine::set_rate(FlowHandle flow, Gbps rate) {
  for (QueuePair& qp : std::span(net_->qps).subspan(flow.first, flow.count))
    qp.spacing = spacing_at(qp, rate);
}

void Engine::run_until(Picos end) {
  assert(end >= net_->now);
  simulator_->run_until(end);
}

std::uint64_t Engine::delivered_bytes(std::uint32_t meter) const {
  return meter < net_->meters.size() ? net_->meters[meter] : 0;
}

const Traffic& Engine::traffic(PortId port) {
  net_->count_wait(net_->ports[port]);
  return net_->ports[port].traffic;
}

int Engine::peak_buffer_bytes() const {
  int peak = 0;
  for (const PortState& port : net_->ports) {
    for (const LaneState& lane : port.lanes) peak = std::max(peak, lane.peak_held);
  }
  return peak;
}

void Engine::set_lid(PortId port, Lid lid, std::uint8_t lmc) {
  if (net_->fabric[port].lid == lid && net_->fabric[port].lmc == lmc && fabric().find_port(lid) == port)
    return;
  net_->fabric.set_address(port, net_->fabric[port].guid, lid, lmc);
  net_->ports[port].lid = lid;
}

void Engine::set_routes(NodeId node, Lid first, std::span<const std::uint8_t> ports) {
  std::vector<std::uint8_t>& table = net_->routes.tables[node];
  table.resize(std::max(table.size(), raw(first) + ports.size()), no_route);
  std::ranges::copy(ports, table.begin() + raw(first));
}

void Engine::set_link(PortId port, bool up) {
  assert(net_->ports[port].peer != no_port);
  for (const PortId end : {port, net_->ports[port].peer}) {
    net_->ports[end].up = up;
    nudge(end);
  }
  if (!net_->paths) return;
  Fabric working = fabric();
  for (const PortId each : net_->ports.ids()) {
    if (working[each].linked() && !net_->ports[each].up) working.disconnect(each);
  }
  net_->paths.emplace(working);
}

void Engine::set_lane_map(PortId out, std::optional<unsigned> input, LaneMap map) {
  PortState& port = net_->ports[out];
  if (!input || !net_->hardware.sl2vl_by_input) {
    port.lane_map = map;
    port.lane_map_by_input = {};
  } else if (port.lane_map_from(*input) != map) {
    port.lane_map_by_input.resize(fabric()[port.node].port_count + 1U, port.lane_map);
    port.lane_map_by_input[*input] = map;
  }
  port.maps_differ = !port.lane_map_by_input.empty();
  nudge(out);
}

void Engine::set_arbiter_table(PortId port, bool high, const ArbiterEntries& entries) {
  Arbiter& arbiter = net_->ports[port].arbiter;
  (high ? arbiter.high : arbiter.low).program(entries);
  nudge(port);
}

void Engine::set_high_limit(PortId port, std::uint8_t limit) { net_->ports[port].arbiter.high_limit = limit; }

void Engine::set_throttling(PortId port, Throttling cc) {
  assert(cc.table.empty() || std::cmp_less(cc.limit, cc.table.size()));
  Adapter& adapter = net_->adapter(port);
  const auto carry_over = [&](Limiter& limiter, Sl sl) {
    limiter.index(adapter.cc, sl, net_->now);  // the ticks so far ran at the old period
    limiter.retime(cc.reactions[raw(sl)], net_->now, net_->random);
  };
  for (SendQueue& queue : adapter.queues) carry_over(queue.limiter, queue.sl);
  for (const std::uint32_t qp : adapter.qps) carry_over(net_->qps[qp].limiter, net_->qps[qp].flow.sl);
  adapter.cc = std::move(cc);
}

void Engine::set_rate_limit(PortId port, Sl sl, Gbps limit) {
  Adapter& adapter = net_->adapter(port);
  const Gbps before = std::exchange(adapter.limits[raw(sl)], limit);
  SendQueue* queue = adapter.find(sl);
  if (queue == nullptr || limit == before || queue->paced_until <= net_->now) return;
  // What is still owed is paid off at the new rate.
  const auto owed = static_cast<double>(queue->paced_until - net_->now);
  queue->paced_until = net_->now + (limit > 0 ? std::llround(owed * before / limit) : 0);
  nudge(port);
}

MarkLog Engine::take_log(NodeId node) { return std::exchange(net_->switches[node].log, {}); }

// Only a port that has carried traffic, or has some of its own, can have a packet waiting.
void Engine::nudge(PortId port) {
  const PortState& state = net_->ports[port];
  const bool used =
      state.on_switch ? net_->totals.injected > 0 : state.adapter && !state.adapter->qps.empty();
  if (used) net_->wake(port, net_->now);
}

}  // namespace ibshare::lab
