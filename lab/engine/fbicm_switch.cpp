#include <span>
#include <utility>

#include "lab/engine/simulation.hpp"

namespace ibshare::lab {
namespace {

// An input-queued switch that sets congested flows aside, after Escudero-Sahuquillo et al. (2008).
//
// Every packet enters its input's normal queue, and changes queue only from a queue's head: from the normal
// queue to the root queue of its output, and from either to the branch queue of its destination. No packet
// skips a queue that exists, and only empty queues are freed, so none overtakes another.
class FbicmSwitch : public SwitchHooks {
 public:
  explicit FbicmSwitch(Network& network)
      : net_(network),
        detect_bytes_(network.hardware.buffer_bytes / 8),
        stop_bytes_(network.hardware.buffer_bytes / 4),
        go_bytes_(network.hardware.buffer_bytes / 8),
        inputs_(network.ports.size()),
        outputs_(network.ports.size()) {}

  void accept(PortId in, PortId out, int lane, PacketId packet) {
    Input& input = inputs_[in];
    input.queues.resize(net_.hardware.congested_flow_queues + 1);
    if (exits_.size() <= packet) exits_.resize(packet + 1);
    exits_[packet] = {out, lane};
    Queue& normal = input.queues[0];
    push(normal, packet);
    if (normal.offered && normal.bytes > detect_bytes_ && find(input, no_port, any_destination) != nullptr) {
      withdraw(exits_[normal.packets.head].out, [&](const Offer& offer) { return offer.queue == &normal; });
    }
    review(in);
  }

  [[nodiscard]] LaneMask waiting(PortId out) const {
    LaneMask lanes = 0;
    for (const Offer& offer : outputs_[out].offers) lanes |= 1U << offer.lane;
    return lanes;
  }

  [[nodiscard]] PacketId head(PortId out, int lane) const {
    return std::ranges::find(outputs_[out].offers, lane, &Offer::lane)->queue->packets.head;
  }

  PacketId take(PortId out, int lane) {
    std::vector<Offer>& offers = outputs_[out].offers;
    const auto first = std::ranges::find(offers, lane, &Offer::lane);
    const Offer offer = *first;
    offers.erase(first);
    offer.queue->offered = false;
    const PacketId packet = pop(*offer.queue);
    if (offer.queue->out != no_port) count_isolated(offer.in, packet, -1);
    review(offer.in);
    return packet;
  }

  [[gnu::always_inline]] void prefetch(PortId out) const { __builtin_prefetch(&outputs_[out]); }

  // A host has a queue for each queue pair, so it needs none set aside.
  Picos hold(std::uint32_t qp) {
    const Flow& flow = net_.qps[qp].flow;
    Notice* notice = find_notice(flow.from, net_.ports[flow.to].lid);
    if (notice == nullptr || !notice->stopped) return 0;
    notice->parked.push_back(qp);
    return never;
  }

  void signalled(const Event& event) {
    const auto destination = static_cast<Lid>(event.item);
    if (event.lane == stop) return on_stop(event.port, destination);
    if (event.lane == go) return on_go(event.port, destination);
    // A release that crossed a new stop on the wire is out of date.
    for (Isolated& isolated : inputs_[event.port].isolated) {
      if (isolated.destination == destination && isolated.told == go) isolated.told = release;
    }
    review(event.port);
  }

  [[nodiscard]] std::size_t queues_in_use() const { return in_use_; }

 private:
  // Stop and go travel upstream. Release comes back once nothing is set aside there any more.
  enum Message : std::uint8_t { stop, go, release };
  static constexpr Lid any_destination{0};

  struct Queue {
    Fifo packets;
    int bytes = 0;
    bool offered = false;
    // Its line. A root queue takes every destination behind a congested output; a branch queue takes the one
    // that the next switch has named.
    PortId out = no_port;  // none for the normal queue and for a free one
    Lid destination = any_destination;
  };
  // A destination with packets in an input's congested-flow queues.
  struct Isolated {
    Lid destination{};
    PortId out{};
    int bytes = 0;
    Message told = release;
  };
  struct Input {
    std::vector<Queue> queues;  // the normal one first
    std::vector<Isolated> isolated;
  };
  struct Offer {
    PortId in{};
    Queue* queue = nullptr;
    int lane = 0;
  };
  // What the next switch has said of a destination.
  struct Notice {
    Lid destination{};
    bool stopped = true;
    int branches = 0;
    std::vector<std::uint32_t> parked;  // a host's queue pairs
  };
  struct Output {
    std::vector<Offer> offers;  // served in turn
    std::vector<Notice> notices;
  };
  struct Exit {
    PortId out{};
    int lane = 0;
  };

  void push(Queue& queue, PacketId packet) {
    net_.packets.push(queue.packets, packet);
    queue.bytes += net_.packets[packet].bytes;
  }
  PacketId pop(Queue& queue) {
    queue.bytes -= net_.packets[queue.packets.head].bytes;
    return net_.packets.pop(queue.packets);
  }

  static Queue* find(Input& input, PortId out, Lid destination) {
    for (Queue& queue : std::span(input.queues).subspan(1)) {
      if (queue.out == out && queue.destination == destination) return &queue;
    }
    return nullptr;
  }
  Notice* find_notice(PortId out, Lid destination) {
    std::vector<Notice>& notices = outputs_[out].notices;
    const auto found = std::ranges::find(notices, destination, &Notice::destination);
    return found == notices.end() ? nullptr : &*found;
  }
  void tell(PortId from, Message message, Lid destination) {
    net_.signal_peer(from, raw(destination), message);
  }

  template <class Predicate>
  void withdraw(PortId out, Predicate chosen) {
    std::erase_if(outputs_[out].offers, [&](const Offer& offer) {
      if (chosen(offer)) offer.queue->offered = false;
      return !offer.queue->offered;
    });
  }

  // Moves each queue's head on or offers it to its output, and frees what is no longer needed.
  void review(PortId in) {
    Input& input = inputs_[in];
    for (Queue& queue : input.queues) {
      if (queue.destination == any_destination) sort_out(in, queue);
    }
    std::erase_if(input.isolated,
                  [](const Isolated& entry) { return entry.bytes == 0 && entry.told == release; });
    for (Queue& queue : input.queues) {
      if (!queue.packets.empty()) {
        offer_head(in, queue);
      } else if (queue.out != no_port && !needed_upstream(input, queue)) {
        free_queue(queue);
      }
    }
  }

  void sort_out(PortId in, Queue& queue) {
    while (!queue.packets.empty() && !queue.offered) {
      Queue* next = next_queue(inputs_[in], queue);
      if (next == nullptr) return;
      const PacketId packet = pop(queue);
      push(*next, packet);
      if (queue.out == no_port) count_isolated(in, packet, +1);
    }
  }

  // Where the head of the normal queue or of a root queue belongs, if not where it is.
  Queue* next_queue(Input& input, const Queue& queue) {
    const bool normal = queue.out == no_port;
    const PortId out = exits_[queue.packets.head].out;
    const Lid destination = net_.packets[queue.packets.head].destination;
    if (Queue* root = normal ? find(input, out, any_destination) : nullptr) return root;
    if (Queue* branch = find(input, out, destination)) return branch;
    Queue* spare = find(input, no_port, any_destination);
    if (spare == nullptr) return nullptr;
    if (Notice* notice = find_notice(out, destination)) {
      ++notice->branches;
      spare->destination = destination;
    } else if (!normal || queue.bytes <= detect_bytes_) {
      return nullptr;
    }
    spare->out = out;
    ++in_use_;
    return spare;
  }

  void offer_head(PortId in, Queue& queue) {
    if (queue.offered) return;
    if (queue.destination != any_destination && find_notice(queue.out, queue.destination)->stopped) return;
    const Exit exit = exits_[queue.packets.head];
    queue.offered = true;
    outputs_[exit.out].offers.push_back({in, &queue, exit.lane});
    net_.wake(exit.out, net_.now);
  }

  // A packet joins (+1) or leaves (-1) an input's congested-flow queues.
  void count_isolated(PortId in, PacketId id, int sign) {
    const DataPacket& packet = net_.packets[id];
    std::vector<Isolated>& all = inputs_[in].isolated;
    auto entry = std::ranges::find(all, packet.destination, &Isolated::destination);
    if (entry == all.end()) entry = all.insert(entry, {packet.destination, exits_[id].out});
    entry->bytes += sign * packet.bytes;
    if (entry->told == stop ? entry->bytes > go_bytes_ : entry->bytes <= stop_bytes_) return;
    entry->told = entry->told == stop ? go : stop;
    tell(in, entry->told, packet.destination);
  }

  // Queues are freed from the leaves inward: not while the port upstream still sets its destination aside.
  static bool needed_upstream(Input& input, const Queue& queue) {
    return std::ranges::any_of(input.isolated, [&](const Isolated& entry) {
      if (entry.told == release || entry.out != queue.out) return false;
      const Queue* branch = find(input, entry.out, entry.destination);
      return branch == nullptr ? queue.destination == any_destination : branch == &queue;
    });
  }

  void free_queue(Queue& queue) {
    const Queue freed = std::exchange(queue, {});
    --in_use_;
    if (freed.destination == any_destination) return;
    --find_notice(freed.out, freed.destination)->branches;
    drop_idle_notice(freed.out, freed.destination);
  }

  void drop_idle_notice(PortId out, Lid destination) {
    const auto idle = [&](const Notice& notice) {
      return notice.destination == destination && !notice.stopped && notice.branches == 0;
    };
    if (std::erase_if(outputs_[out].notices, idle) > 0) tell(out, release, destination);
  }

  void on_stop(PortId out, Lid destination) {
    if (Notice* notice = find_notice(out, destination)) {
      notice->stopped = true;
    } else {
      outputs_[out].notices.push_back({.destination = destination});
    }
    withdraw(out, [&](const Offer& offer) { return offer.queue->destination == destination; });
  }

  void on_go(PortId out, Lid destination) {
    Notice& notice = *find_notice(out, destination);
    notice.stopped = false;
    for (const std::uint32_t qp : std::exchange(notice.parked, {})) {
      net_.adapter(out).find(net_.qps[qp].flow.sl)->add({net_.now, qp});
    }
    net_.wake(out, net_.now);
    const Node& node = net_.fabric.node_of(out);
    for (unsigned number = 1; node.is_switch() && number <= node.port_count; ++number) {
      review(PortId{raw(node.port0) + number});
    }
    drop_idle_notice(out, destination);
  }

  Network& net_;
  int detect_bytes_;
  int stop_bytes_;
  int go_bytes_;
  ByPort<Input> inputs_;
  ByPort<Output> outputs_;
  std::vector<Exit> exits_;  // by packet
  std::size_t in_use_ = 0;
};

}  // namespace

std::unique_ptr<Simulator> simulate_fbicm(Network& network) {
  return std::make_unique<Simulation<FbicmSwitch>>(network);
}

}  // namespace ibshare::lab
