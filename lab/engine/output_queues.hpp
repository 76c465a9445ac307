#pragma once

#include "lab/engine/network.hpp"

namespace ibshare::lab {

// Virtual output queues: one for each output lane and input port, served round robin within the lane.
class OutputQueues {
 public:
  explicit OutputQueues(Network& network) : net_(network) {
    reserve_on_huge_pages(outputs_, network.ports.size());
    outputs_.resize(network.ports.size());
  }

  [[gnu::always_inline]] void accept(PortId in, PortId out, int lane, PacketId packet) {
    Output& output = outputs_[out];
    LaneQueues& queues = output.lanes[lane];
    queues.bytes += net_.packets[packet].bytes;
    if (queues.front == nil) {
      queues.front = packet;
      queues.front_input = net_.ports[in].number;
      output.waiting |= 1U << lane;
      return;
    }
    if (queues.first == nil) [[unlikely]] {
      queues.first = make_queues(out);
    }
    const std::uint32_t input = queues.first + net_.ports[in].number;
    if (input == queues.first + queues.front_input) {
      queues.front_has_more = true;
    } else if (inputs_[input].packets.empty()) {
      inputs_.push(queues.turns, input);
    }
    net_.packets.push(inputs_[input].packets, packet);
  }

  [[nodiscard]] LaneMask waiting(PortId out) const { return outputs_[out].waiting; }
  [[nodiscard]] PacketId head(PortId out, int lane) const { return outputs_[out].lanes[lane].front; }

  PacketId take(PortId out, int lane) {
    Output& output = outputs_[out];
    LaneQueues& queues = output.lanes[lane];
    const PacketId packet = queues.front;
    queues.bytes -= net_.packets[packet].bytes;
    if (queues.front_has_more) inputs_.push(queues.turns, queues.first + queues.front_input);
    queues.front_has_more = false;
    if (queues.turns.empty()) {
      queues.front = nil;
      output.waiting &= ~(1U << lane);
      return packet;
    }
    const std::uint32_t input = inputs_.pop(queues.turns);
    queues.front = net_.packets.pop(inputs_[input].packets);
    queues.front_input = static_cast<std::uint8_t>(input - queues.first);
    queues.front_has_more = !inputs_[input].packets.empty();
    return packet;
  }

  [[gnu::always_inline]] void prefetch(PortId out) const { __builtin_prefetch(&outputs_[out]); }

  [[nodiscard]] int queued_bytes(PortId out, int lane) const { return outputs_[out].lanes[lane].bytes; }

 private:
  struct InputQueue {
    Fifo packets;
    std::uint32_t next = nil;
  };
  struct LaneQueues {
    PacketId front = nil;  // chosen ahead, so that a lane without a backlog never touches its input queues
    Fifo turns;            // the input queues that hold packets
    std::uint32_t first = nil;  // the input queue of port 0; the others follow. Made on first use.
    int bytes = 0;
    std::uint8_t front_input = 0;  // rejoins `turns` only once the front packet has gone
    bool front_has_more = false;
  };
  struct alignas(64) Output {
    LaneMask waiting = 0;
    std::array<LaneQueues, max_lanes> lanes{};
  };

  [[gnu::noinline]] std::uint32_t make_queues(PortId out) {
    const std::uint32_t first = inputs_.allocate();
    for (int i = 0; i < net_.fabric.node_of(out).port_count; ++i) inputs_.allocate();
    return first;
  }

  Network& net_;
  ByPort<Output> outputs_;
  Pool<InputQueue> inputs_;  // never released, so that each lane's are consecutive
};

}  // namespace ibshare::lab
