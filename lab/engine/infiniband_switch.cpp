#include "lab/engine/output_queues.hpp"
#include "lab/engine/simulation.hpp"

namespace ibshare::lab {
namespace {

// Today's switch: virtual output queues, and FECN marks where a queue is long.
class InfinibandSwitch : public OutputQueues, public SwitchHooks {
 public:
  // Such a packet meets no queue, and is never marked.
  static constexpr bool passes_through = true;

  explicit InfinibandSwitch(Network& network) : OutputQueues(network), network_(network) {}

  [[gnu::always_inline]] void departing(PortId out, int lane, PacketId id) {
    const PortState& port = network_.ports[out];
    if (!port.on_switch) return;
    SwitchState& node = network_.switches[port.node];
    const Marking& marking = node.marking;
    if (marking.threshold == 0) return;
    if (queued_bytes(out, lane) <= network_.hardware.buffer_bytes / 16 * (16 - marking.threshold)) return;
    // A victim's credits come back a packet at a time, so it has just spent its last.
    const bool root = port.lanes[lane].credits >= blocks(full_packet_bytes);
    if (!root && !marking.victim_mask[port.number]) return;
    DataPacket& packet = network_.packets[id];
    if (blocks(packet.bytes) < marking.packet_blocks) return;
    if (network_.random.below(marking.marking_rate + 1) != 0) return;

    packet.marked = true;
    ++network_.totals.marked;
    const Lid source = network_.ports[network_.qps[packet.qp].flow.from].lid;
    node.log.ring[node.log.count++ % MarkLog::capacity] = {source, packet.destination, packet.sl,
                                                           network_.now};
    node.log.ports.set(port.number);
  }

 private:
  Network& network_;
};

}  // namespace

std::unique_ptr<Simulator> simulate_infiniband(Network& network) {
  return std::make_unique<Simulation<InfinibandSwitch>>(network);
}

}  // namespace ibshare::lab
