#pragma once

#include "lab/engine/switch_model.hpp"

namespace ibshare::lab {

// Links, credits, arbitration and adapters, around a switch model. Switches store and forward. A hop costs at
// most two events, because a packet's arrival also carries the credits for the buffer that it left.
template <class Model>
class Simulation final : public Simulator {
 public:
  explicit Simulation(Network& network)
      : net_(network), model_(network), link_delay_(picos(network.hardware.link_delay)) {}

  void run_until(Picos end) override {
    net_.events.run_until(
        end, [this](const Event& event) __attribute__((always_inline)) { handle(event); },
        [this](const Event& event, int stage) __attribute__((always_inline)) { foresee(event, stage); });
    net_.now = end;
  }
  [[nodiscard]] std::size_t queues_in_use() const override { return model_.queues_in_use(); }

 private:
  // A rate-limited application buffers this much while it is held back, and then catches up.
  static constexpr Picos backlog = 1'000'000'000;
  using Sizes = std::array<int, max_lanes>;
  struct SameSize {
    int bytes;
    int operator[](int /*lane*/) const { return bytes; }
  };

  // By value, since scheduling may move the original.
  [[gnu::always_inline]] void handle(Event event) {
    net_.now = event.at;
    if (event.kind == EventKind::arrival) {
      arrive(event.port, event.lane, event.item);
    } else if (event.kind == EventKind::wake) {
      PortState& port = net_.ports[event.port];
      if (port.wake_at != event.at) return;  // overtaken by an earlier one
      port.wake_at = never;
      send(event.port, port);
    } else if (event.kind == EventKind::credit) {
      credit(event.port, event.lane, static_cast<int>(event.item));
    } else if (event.kind == EventKind::becn) {
      react(net_.qps[event.item]);
    } else {
      model_.signalled(event);
    }
  }

  // Fetches what an event will need, each stage by way of what the last one fetched. It changes nothing, and
  // must be inlined: GCC takes a function that only prefetches for one without effect, and drops the call.
  [[gnu::always_inline]] void foresee(const Event& event, int stage) const {
    if (event.kind == EventKind::wake) {
      foresee_send(event.port, stage);
    } else if (event.kind == EventKind::arrival) {
      foresee_arrival(event.port, net_.packets[event.item], stage);
    }
  }

  [[gnu::always_inline]] void foresee_send(PortId id, int stage) const {
    const PortState& port = net_.ports[id];
    if (stage == 0) {
      port.prefetch_to_send();
      model_.prefetch(id);
    } else if (port.adapter) {
      foresee_injection(*port.adapter, stage);
    } else if (const LaneMask lanes = model_.waiting(id); lanes != 0 && stage < 3) {
      const DataPacket& packet = net_.packets[model_.head(id, std::countr_zero(lanes))];
      __builtin_prefetch(stage == 1 ? static_cast<const void*>(&packet) : &net_.ports[packet.buffer].lanes);
    }
  }

  [[gnu::always_inline]] void foresee_injection(const Adapter& adapter, int stage) const {
    if (stage == 1) {
      __builtin_prefetch(&adapter);
      __builtin_prefetch(&adapter.cc.table);
      return;
    }
    if (adapter.queues.empty()) return;
    const QueuePair& qp = net_.qps[adapter.last_sender];
    if (stage == 2) {
      __builtin_prefetch(adapter.queues.data());
      __builtin_prefetch(&adapter.queues.front().turns);
      __builtin_prefetch(&qp);
      __builtin_prefetch(&qp.bytes);
      __builtin_prefetch(&qp.expected);
    } else {
      __builtin_prefetch(adapter.queues.front().turns.data());
      __builtin_prefetch(&net_.ports[qp.flow.to]);
    }
  }

  [[gnu::always_inline]] void foresee_arrival(PortId id, const DataPacket& packet, int stage) const {
    const PortState& port = net_.ports[id];
    if (stage == 0) {
      port.prefetch_to_receive();
      __builtin_prefetch(&packet);
      return;
    }
    if (stage == 3) return;
    const std::vector<std::uint8_t>& table = net_.routes.tables[port.node];
    if (stage == 1) {
      if (packet.creditor != no_port) net_.ports[packet.creditor].prefetch_credits();
      if (port.on_switch && raw(packet.destination) < table.size())
        __builtin_prefetch(&table[raw(packet.destination)]);
    } else if (!port.on_switch) {
      __builtin_prefetch(&net_.qps[packet.qp].flow);
      __builtin_prefetch(&net_.qps[packet.qp].expected);
      net_.ports[port.peer].prefetch_credits();
    } else if (const unsigned number = exit_number(port, packet); number <= port.port_count) {
      const PortId out{raw(id) - port.number + number};
      net_.ports[out].prefetch_to_send(packet.sl);
      model_.prefetch(out);
    }
  }

  [[nodiscard]] unsigned exit_number(const PortState& input, const DataPacket& packet) const {
    const std::vector<std::uint8_t>& table = net_.routes.tables[input.node];
    return raw(packet.destination) < table.size() ? table[raw(packet.destination)] : no_route;
  }

  // By what is queued for the packet's lane here and in the next switch. Chance breaks ties.
  [[gnu::noinline]] unsigned least_loaded_exit(const PortState& input, const DataPacket& packet) {
    const NodeId last = net_.ports[net_.ports[net_.qps[packet.qp].flow.to].peer].node;
    std::tuple<int, std::uint64_t, unsigned> best{1 << 30, 0, exit_number(input, packet)};
    net_.paths->for_each_step(input.node, last, [&](PortId id) {
      const PortState& port = net_.ports[id];
      const int lane = port.lane_map_from(input.number).lane(raw(packet.sl));
      if (lane >= port.lane_count) return;
      int load = -port.lanes[lane].credits * block_bytes;
      if constexpr (requires { model_.queued_bytes(id, lane); }) load += model_.queued_bytes(id, lane);
      best = std::min(best, {load, net_.random.below(1 << 16), port.number});
    });
    return std::get<2>(best);
  }

  // Something has changed that may let the port send.
  [[gnu::always_inline]] void kick(PortId id, PortState& port) {
    if (port.wake_at <= port.free_at) return;
    if (net_.now < port.free_at) {
      net_.wake(id, port.free_at);
    } else {
      send(id, port);
    }
  }

  [[gnu::always_inline]] void send(PortId id, PortState& port) {
    const Picos allowed = std::max(port.free_at, model_.gate(id));
    if (allowed > net_.now) {
      net_.wake(id, allowed);
    } else if (port.on_switch) {
      forward(id, port);
    } else {
      inject(id, port);
    }
  }

  void credit(PortId id, int lane, int count) {
    PortState& port = net_.ports[id];
    port.lanes[lane].credits += count;
    if ((port.starved >> lane & 1) != 0) kick(id, port);
  }

  // Whether the port is idle, and a packet on this lane would go without waiting.
  [[nodiscard]] bool takes_at_once(PortId id, const PortState& port, int lane, int bytes) const {
    return port.wake_at == never && port.free_at <= net_.now && model_.waiting(id) == 0 &&
           may_send(port, lane, bytes);
  }

  [[nodiscard]] static bool may_send(const PortState& port, int lane, int bytes) {
    return port.lanes[lane].credits >= blocks(bytes) &&
           (port.lane_count == 1 || (port.arbiter.lanes() >> lane & 1) != 0);
  }

  // The arbiter's position and balance move even when there is no choice.
  [[gnu::always_inline]] void grant_alone(PortState& port, int lane, int bytes) {
    if (port.lane_count == 1) return;
    port.arbiter.grant(1U << lane, SameSize{bytes}, net_.hardware.arbiter);
    port.lanes[lane].passed = 0;
  }

  // The lane that sends next among those that offer a packet, or -1.
  [[gnu::always_inline]] int arbitrate(PortState& port, LaneMask offered, const Sizes& bytes) {
    if (const int lane = std::countr_zero(offered); offered != 0 && (offered & (offered - 1)) == 0 &&
                                                    port.starved == 0 && may_send(port, lane, bytes[lane])) {
      grant_alone(port, lane, bytes[lane]);
      return lane;
    }
    LaneMask starved = 0;
    for_each_lane(offered, [&](int lane) {
      if (port.lanes[lane].credits < blocks(bytes[lane])) starved |= 1U << lane;
    });
    const LaneMask ready = offered & ~starved & (port.lane_count == 1 ? 1 : port.arbiter.lanes());
    if ((starved | port.starved) != 0) {
      net_.count_wait(port);
      port.starved = starved;
      port.stalled = ready == 0;
    }
    if (ready == 0) return -1;
    if (port.lane_count == 1) return 0;
    const int chosen = port.arbiter.grant(ready, bytes, net_.hardware.arbiter);
    for_each_lane(ready & ~(1U << chosen), [&](int other) {
      LaneState& lane = port.lanes[other];
      lane.passed = std::min(lane.passed + bytes[chosen], 1 << 30);
      port.worst_passed[other] = std::max(port.worst_passed[other], lane.passed);
    });
    port.lanes[chosen].passed = 0;
    return chosen;
  }

  [[gnu::noinline]] void forward(PortId id, PortState& port) {
    const LaneMask offered = model_.waiting(id);
    Sizes bytes{};
    for_each_lane(offered, [&](int lane) { bytes[lane] = net_.packets[model_.head(id, lane)].bytes; });
    const int lane = arbitrate(port, offered, bytes);
    if (lane < 0) return;
    const PacketId taken = model_.take(id, lane);
    const DataPacket& packet = net_.packets[taken];
    net_.ports[packet.buffer].lanes[packet.buffer_lane].held -= packet.bytes;
    transmit(port, lane, taken);
    model_.departing(id, lane, taken);
    if (model_.waiting(id) != 0) net_.wake(id, port.free_at);
  }

  // Whether the queue's first queue pair can send now, after passing over those that are off or held.
  bool settle(SendQueue& queue) {
    while (queue.ready_at() <= net_.now) {
      const std::uint32_t first = queue.turns[0].qp;
      QueuePair& qp = net_.qps[first];
      const Picos on = qp.flow.next_on(net_.now);
      if (on > net_.now) qp.due = on;
      const Picos at = on > net_.now ? on : model_.hold(first);
      if (at <= net_.now) return true;
      queue.postpone(at);
    }
    return false;
  }

  [[gnu::noinline]] void inject(PortId id, PortState& port) {
    if (!port.adapter) return;
    Adapter& adapter = *port.adapter;
    std::array<SendQueue*, max_lanes> first;
    Sizes bytes{};
    LaneMask offered = 0;
    Picos later = never;
    for (SendQueue& queue : adapter.queues) {
      const int lane = port.lane_map.lane(raw(queue.sl));
      if (lane >= port.lane_count || !port.up) continue;  // until a new map or link wakes the port
      if (!settle(queue)) {
        later = std::min(later, queue.ready_at());
      } else if ((offered >> lane & 1) == 0 || queue.turns[0].at < first[lane]->turns[0].at) {
        offered |= 1U << lane;
        first[lane] = &queue;
        bytes[lane] = net_.qps[queue.turns[0].qp].bytes;
      }
    }
    if (const int lane = arbitrate(port, offered, bytes); lane >= 0) {
      emit(id, port, lane, *first[lane]);
      later = adapter.ready_at();
    }
    net_.wake(id, later);
  }

  void emit(PortId id, PortState& port, int lane, SendQueue& queue) {
    const std::uint32_t index = queue.turns[0].qp;
    QueuePair& qp = net_.qps[index];
    port.adapter->last_sender = index;
    const PacketId packet = net_.packets.allocate();
    net_.packets[packet] = {.qp = index,
                            .sequence = qp.sent++,
                            .destination = net_.ports[qp.flow.to].lid,
                            .bytes = static_cast<std::uint16_t>(qp.bytes),
                            .sl = queue.sl};
    ++net_.totals.injected;
    transmit(port, lane, packet);
    model_.departing(id, lane, packet);

    qp.due = std::max(qp.due, net_.now - backlog) + qp.spacing;
    Picos turn = std::max(qp.due, port.free_at);
    if (const Gbps limit = port.adapter->limits[raw(queue.sl)]; limit > 0) {
      // A token bucket, two packets deep.
      const auto gap = static_cast<Picos>(qp.bytes * 8000.0 / limit);
      queue.paced_until = std::max(queue.paced_until, net_.now - gap) + gap;
    }
    if (const Throttling& cc = port.adapter->cc; !cc.table.empty()) {
      const Delay entry = cc.table[(cc.by_sl ? queue.limiter : qp.limiter).index(cc, queue.sl, net_.now)];
      const Picos delay = ((port.free_at - net_.now) >> entry.shift) * entry.multiplier;
      const Picos allowed = (net_.hardware.cct == CctKind::gap ? port.free_at : net_.now) + delay;
      if (cc.by_sl) {
        queue.not_before = allowed;
      } else {
        turn = std::max(turn, allowed);
      }
    }
    queue.postpone(turn);
  }

  [[gnu::always_inline]] void transmit(PortState& port, int lane, PacketId sent) {
    const DataPacket& packet = net_.packets[sent];
    port.lanes[lane].credits -= blocks(packet.bytes);
    port.free_at = net_.now + port.time_of(packet.bytes);
    port.traffic.xmit_bytes += packet.bytes;
    port.traffic.xmit_bytes_by_sl[raw(packet.sl)] += packet.bytes;
    ++port.traffic.xmit_packets;
    net_.events.schedule({.at = port.free_at + link_delay_,
                          .port = port.peer,
                          .item = sent,
                          .kind = EventKind::arrival,
                          .lane = static_cast<std::uint8_t>(lane)});
  }

  void arrive(PortId id, std::uint8_t lane, PacketId arrived) {
    PortState& port = net_.ports[id];
    DataPacket& packet = net_.packets[arrived];
    const PortId creditor = packet.creditor;
    const int freed_lane = packet.buffer_lane;
    const int freed_blocks = blocks(packet.bytes);
    packet.buffer = id;
    packet.creditor = port.peer;
    packet.buffer_lane = lane;
    port.traffic.rcv_bytes += packet.bytes;
    ++port.traffic.rcv_packets;
    ++net_.totals.hops;
    if (port.on_switch) {
      route(id, port, arrived);
    } else {
      deliver(port, arrived);
    }
    if (creditor != no_port) credit(creditor, freed_lane, freed_blocks);
  }

  void route(PortId in, PortState& input, PacketId id) {
    const DataPacket& packet = net_.packets[id];
    const unsigned number = net_.paths ? least_loaded_exit(input, packet) : exit_number(input, packet);
    if (number > input.port_count || !input.up) return drop(input, id);
    const PortId out{raw(in) - input.number + number};
    PortState& output = net_.ports[out];
    const int lane = output.lane_map_from(input.number).lane(raw(packet.sl));
    if (!output.up || lane >= output.lane_count) return drop(output, id);
    LaneState& buffer = input.lanes[packet.buffer_lane];
    if (Model::passes_through && takes_at_once(out, output, lane, packet.bytes)) {
      buffer.peak_held = std::max(buffer.peak_held, buffer.held + packet.bytes);
      grant_alone(output, lane, packet.bytes);
      return transmit(output, lane, id);
    }
    buffer.held += packet.bytes;
    buffer.peak_held = std::max(buffer.peak_held, buffer.held);
    model_.accept(in, out, lane, id);
    kick(out, output);
  }

  void drop(PortState& blamed, PacketId id) {
    ++blamed.traffic.discards;
    ++net_.totals.dropped;
    retire(id, net_.now);
  }

  // The packet leaves its last buffer at that time.
  void retire(PacketId id, Picos at) {
    const DataPacket& packet = net_.packets[id];
    net_.events.schedule({.at = at + link_delay_,
                          .port = packet.creditor,
                          .item = static_cast<std::uint32_t>(blocks(packet.bytes)),
                          .kind = EventKind::credit,
                          .lane = packet.buffer_lane});
    net_.packets.release(id);
  }

  void deliver(PortState& port, PacketId id) {
    const DataPacket& packet = net_.packets[id];
    if (packet.destination != port.lid || !port.up) return drop(port, id);
    QueuePair& qp = net_.qps[packet.qp];
    if (static_cast<std::int32_t>(packet.sequence - qp.expected) < 0) ++net_.totals.reordered;
    qp.expected = packet.sequence + 1;
    net_.meters[qp.flow.meter] += packet.bytes;
    ++net_.totals.delivered;
    model_.delivered(id);
    if (packet.marked) {
      net_.events.schedule(
          {.at = net_.now + picos(net_.hardware.becn_delay), .item = packet.qp, .kind = EventKind::becn});
    }
    if (port.drains) {
      port.drained_at = std::max(port.drained_at, net_.now) + (packet.bytes * port.drain_byte_time >> 10);
      return retire(id, port.drained_at);
    }
    // A host that keeps up never runs its link out of credits, so their return needs no event.
    net_.packets.release(id);  // which leaves its fields readable
    credit(packet.creditor, packet.buffer_lane, blocks(packet.bytes));
  }

  void react(QueuePair& qp) {
    Adapter& adapter = *net_.ports[qp.flow.from].adapter;
    Limiter& limiter = adapter.cc.by_sl ? adapter.find(qp.flow.sl)->limiter : qp.limiter;
    limiter.notify(adapter.cc, qp.flow.sl, net_.now);
  }

  Network& net_;
  Model model_;
  Picos link_delay_;
};

}  // namespace ibshare::lab
