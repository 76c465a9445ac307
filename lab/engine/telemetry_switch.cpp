#include <utility>

#include "lab/engine/output_queues.hpp"
#include "lab/engine/simulation.hpp"

namespace ibshare::lab {
namespace {

// In-band telemetry. Packets report the load of their tightest hop, and each sender moves its rate by
//
//   rate = rate * target / load + weight * step
//
// so that at one bottleneck rates settle in proportion to weights. Until they do, each switch input protects
// its buffer: by slowing the port upstream smoothly, or, as SwitchKind::pause, by stopping it at a threshold.
class TelemetrySwitch : public OutputQueues, public SwitchHooks {
 public:
  explicit TelemetrySwitch(Network& network)
      : OutputQueues(network),
        network_(network),
        smooth_(network.hardware.switches == SwitchKind::telemetry),
        hops_(network.ports.size()) {}

  void accept(PortId in, PortId out, int lane, PacketId packet) {
    OutputQueues::accept(in, out, lane, packet);
    count(in, out, network_.packets[packet].bytes);
  }

  PacketId take(PortId out, int lane) {
    const PacketId packet = OutputQueues::take(out, lane);
    count(network_.packets[packet].buffer, out, -network_.packets[packet].bytes);
    return packet;
  }

  [[nodiscard]] Picos gate(PortId out) const {
    const Hop& hop = hops_[out];
    if (hop.slowdown == paused) return never;
    return hop.last_start + stretched(network_.ports[out].free_at - hop.last_start, hop.slowdown);
  }

  [[nodiscard]] Picos hold(std::uint32_t qp) const {
    return qp < senders_.size() ? senders_[qp].next_start : 0;
  }

  void departing(PortId out, int /*lane*/, PacketId id) {
    Hop& hop = hops_[out];
    if (loads_.size() <= id) loads_.resize(id + 1);
    if (network_.ports[out].on_switch) {
      loads_[id] = std::max(loads_[id], load_of(out));
    } else {
      loads_[id] = 0;
      if (senders_.size() < network_.qps.size()) enrol_senders();
      const DataPacket& packet = network_.packets[id];
      Sender& sender = senders_[packet.qp];
      sender.next_start = network_.now + static_cast<Picos>(packet.bytes * 8000 / sender.rate);
    }
    hop.last_start = network_.now;
    hop.busy_until = network_.ports[out].free_at;
  }

  void delivered(PacketId id) {
    const std::uint32_t echo = echoes_.allocate();
    echoes_[echo] = {.qp = network_.packets[id].qp, .load = loads_[id]};
    network_.events.schedule({.at = network_.now + picos(network_.hardware.becn_delay),
                              .port = no_port,
                              .item = echo,
                              .kind = EventKind::signal});
  }

  // A port's new rate limit, or, without a port, a report for a sender.
  void signalled(const Event& event) {
    if (event.port == no_port) {
      steer(echoes_[event.item]);
      echoes_.release(event.item);
    } else {
      hops_[event.port].slowdown = static_cast<int>(event.item);
      network_.wake(event.port, network_.now);
    }
  }

 private:
  static constexpr Picos window = 8'000'000;      // over which a hop averages its rate and queue
  static constexpr double reaction = 24'000'000;  // a sender's time for one whole step
  static constexpr double drain = 128'000'000;    // in which senders try to empty a queue
  static constexpr double target = 0.99;          // of a link
  static constexpr double step = 1.0 / 96;        // of the sender's link, at the mean weight
  static constexpr int paused = 0xffff;
  static constexpr int most_slowdown = 48;  // in quarters of a halving

  // Integrals over one window.
  struct Usage {
    Picos busy = 0;
    double backlog = 0;  // picoseconds of sending, times picoseconds
    bool limited = false;
  };
  struct Hop {
    // As an output.
    int queued = 0;
    // The queue that it would have if it ran at the target, as sending time. Senders steer by this, so that
    // real buffers stay nearly empty and hop-by-hop control does not bend the shares.
    double phantom = 0;
    int slowdown = 0;
    Picos last_start = 0;
    Picos busy_until = 0;
    Picos measured_to = 0;
    Usage current;
    Usage previous;
    // As an input.
    int held = 0;
    int asked = 0;  // the slowdown last sent upstream
  };
  struct Sender {
    Gbps rate = 0;
    Picos next_start = 0;
    Picos steered_at = 0;
  };
  struct Echo {
    std::uint32_t qp = 0;
    double load = 0;
    std::uint32_t next = nil;
  };

  // By 2 ^ (slowdown / 4), with the quarters on a straight line.
  static Picos stretched(Picos time, int slowdown) { return (time << slowdown / 4) * (4 + slowdown % 4) / 4; }

  void measure(PortId out) {
    Hop& hop = hops_[out];
    const auto queued = static_cast<double>(network_.ports[out].time_of(hop.queued));
    const auto empty_phantom = [&](Picos span) {
      return std::exchange(hop.phantom, std::max(hop.phantom - target * static_cast<double>(span), 0.0));
    };
    // Older windows would only be overwritten.
    const Picos skipped = std::max<Picos>((network_.now / window - 2) * window - hop.measured_to, 0);
    empty_phantom(skipped);
    hop.measured_to += skipped;
    while (hop.measured_to < network_.now) {
      const Picos edge = (hop.measured_to / window + 1) * window;
      const Picos to = std::min(edge, network_.now);
      hop.current.busy += std::max<Picos>(std::min(hop.busy_until, to) - hop.measured_to, 0);
      const double before = empty_phantom(to - hop.measured_to);
      hop.current.backlog +=
          std::max((before + hop.phantom) / 2, queued) * static_cast<double>(to - hop.measured_to);
      hop.current.limited |= hop.slowdown > 0;
      hop.measured_to = to;
      if (to == edge) hop.previous = std::exchange(hop.current, {});
    }
  }

  // The hop's rate plus the rate that would drain its queue, as a fraction of the link. A queue behind a rate
  // limit is not this link's fault: the hop that set the limit reports to those who cross it.
  [[nodiscard]] double load_of(PortId out) const {
    const Usage& usage = hops_[out].previous;
    const double busy = static_cast<double>(usage.busy) / window;
    return smooth_ && usage.limited ? busy : busy + usage.backlog / window / drain;
  }

  void count(PortId in, PortId out, int bytes) {
    measure(out);
    if (bytes > 0) hops_[out].phantom += static_cast<double>(network_.ports[out].time_of(bytes));
    hops_[out].queued += bytes;
    Hop& input = hops_[in];
    input.held += bytes;
    const int slowdown = slowdown_for(input);
    if (slowdown != std::exchange(input.asked, slowdown)) network_.signal_peer(in, slowdown);
  }

  // Both kinds use the same half of the buffer. One halves the rate twelve times between an eighth and a
  // half; the other pauses at the half and resumes at three eighths.
  [[nodiscard]] int slowdown_for(const Hop& input) const {
    const int eighth = network_.hardware.buffer_bytes / 8;
    if (smooth_) return std::clamp((input.held - eighth) / (3 * eighth / most_slowdown), 0, most_slowdown);
    return input.held > (input.asked == paused ? 3 : 4) * eighth ? paused : 0;
  }

  // The heaviest starts at line rate, and the others in proportion.
  void enrol_senders() {
    double heaviest = 0;
    for (const QueuePair& qp : network_.qps) heaviest = std::max(heaviest, qp.flow.weight);
    while (senders_.size() < network_.qps.size()) {
      const Flow& flow = network_.qps[senders_.size()].flow;
      senders_.push_back(
          {.rate = network_.fabric[flow.from].link.gbps() * std::max(flow.weight / heaviest, 0.01),
           .steered_at = std::max(flow.start, network_.now)});
    }
  }

  void steer(const Echo& echo) {
    const Flow& flow = network_.qps[echo.qp].flow;
    const Gbps line = network_.fabric[flow.from].link.gbps();
    Sender& sender = senders_[echo.qp];
    const Picos elapsed = network_.now - std::exchange(sender.steered_at, network_.now);
    const Gbps aim = sender.rate * target / std::max(echo.load, target / 2) + flow.weight * step * line;
    sender.rate += (aim - sender.rate) * std::clamp(static_cast<double>(elapsed) / reaction, 0.0, 1.0);
    // A limit on its own link is roughly what a sender of the mean weight can get, so it need not wait to
    // find out that twice as much is too much. A pause tells it nothing.
    if (const int slowdown = hops_[flow.from].slowdown; smooth_ && slowdown > 0) {
      sender.rate =
          std::min(sender.rate, 2 * flow.weight * line * 4 / static_cast<double>(stretched(4, slowdown)));
    }
    sender.rate = std::clamp(sender.rate, line / 10'000, line);
  }

  Network& network_;
  bool smooth_;
  ByPort<Hop> hops_;
  std::vector<Sender> senders_;  // by queue pair
  std::vector<double> loads_;    // by packet
  Pool<Echo> echoes_;
};

}  // namespace

std::unique_ptr<Simulator> simulate_telemetry(Network& network) {
  return std::make_unique<Simulation<TelemetrySwitch>>(network);
}

}  // namespace ibshare::lab
