#pragma once

#include "lab/engine/network.hpp"

namespace ibshare::lab {

// Virtual output queues: one for each output lane and input port, served round robin within the lane.
class OutputQueues {
 public:
  explicit OutputQueues(Network& network) : net_(network), outputs_(network.ports.size()) {}

  void accept(PortId in, PortId out, int lane, PacketId packet) {
    Output& output = outputs_[out];
    LaneQueues& queues = output.lanes[lane];
    if (queues.first == nil) [[unlikely]] {
      queues.first = make_queues(out);
    }
    const std::uint32_t input = queues.first + net_.ports[in].number;
    if (inputs_[input].packets.empty()) inputs_.push(queues.turns, input);
    net_.packets.push(inputs_[input].packets, packet);
    queues.bytes += net_.packets[packet].bytes;
    output.waiting |= 1U << lane;
  }

  [[nodiscard]] LaneMask waiting(PortId out) const { return outputs_[out].waiting; }
  [[nodiscard]] PacketId head(PortId out, int lane) const {
    return inputs_[outputs_[out].lanes[lane].turns.head].packets.head;
  }

  PacketId take(PortId out, int lane) {
    Output& output = outputs_[out];
    LaneQueues& queues = output.lanes[lane];
    const std::uint32_t input = inputs_.pop(queues.turns);
    const PacketId packet = net_.packets.pop(inputs_[input].packets);
    if (!inputs_[input].packets.empty()) inputs_.push(queues.turns, input);
    queues.bytes -= net_.packets[packet].bytes;
    if (queues.turns.empty()) output.waiting &= ~(1U << lane);
    return packet;
  }

  [[nodiscard]] int queued_bytes(PortId out, int lane) const { return outputs_[out].lanes[lane].bytes; }

 private:
  struct InputQueue {
    Fifo packets;
    std::uint32_t next = nil;
  };
  struct LaneQueues {
    Fifo turns;                 // the input queues that hold packets
    std::uint32_t first = nil;  // the input queue of port 0; the others follow. Made on first use.
    int bytes = 0;
  };
  struct Output {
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
