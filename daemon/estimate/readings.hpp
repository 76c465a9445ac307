#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>

#include "estimate/range.hpp"
#include "estimate/renumbering.hpp"
#include "fabric/sweep.hpp"

namespace ibshare::estimate {

// Below this a port is taken to carry management traffic only.
inline constexpr Gbps idle_gbps = 0.005;

// The last known rates of every port. A counter that gives no figure leaves the last one standing.
class Readings {
 public:
  using History = std::array<float, 4>;  // the last rates that were read, the latest first

  explicit Readings(const Fabric& fabric) : fabric_(&fabric), ports_(fabric.ports().size()) {}

  void absorb(const Sweep& sweep);
  // The loop is taking the port to this rate, so that a fall to it is not the sender's doing.
  void expect(PortId port, Gbps rate) { ports_[port].expected = static_cast<float>(rate); }
  void carry(const Renumbering& ids);

  [[nodiscard]] double period_s() const { return period_s_; }
  [[nodiscard]] int step() const { return step_; }
  // However old. Empty if never read.
  [[nodiscard]] std::optional<Gbps> xmit(PortId port) const;
  [[nodiscard]] Gbps rcv(PortId port) const { return ports_[port].received[0]; }
  // What its senders' counters may show of the same traffic, which are read at another moment.
  [[nodiscard]] Range rcv_range(PortId port) const;
  [[nodiscard]] const History& sent(PortId port) const { return ports_[port].sent; }
  [[nodiscard]] const History& received(PortId port) const { return ports_[port].received; }
  // Over the last ten readings or so.
  [[nodiscard]] Gbps mean_sent(PortId port) const { return ports_[port].mean_sent; }
  [[nodiscard]] Gbps mean_received(PortId port) const { return ports_[port].mean_received; }
  // A host port that keeps starting and stopping within a few periods, too fast for the loop to follow.
  [[nodiscard]] bool restless(PortId port) const { return ports_[port].restless_until > step_; }
  [[nodiscard]] double packet_bytes(PortId port) const { return ports_[port].packet_bytes; }
  // xmit() covers the period just ended, and no more.
  [[nodiscard]] bool fresh(PortId port) const { return ports_[port].fresh_at == step_; }
  // Lately short of credits. Empty where that is not known.
  [[nodiscard]] std::optional<bool> waiting(PortId port) const {
    return step_ - ports_[port].wait_read_at > 1 ? std::nullopt : std::optional(ports_[port].waiting);
  }
  // Rates by SL over the period just ended, or null.
  [[nodiscard]] const std::array<Gbps, sl_count>* by_sl(PortId port) const;

  [[nodiscard]] const std::vector<PortId>& read_now() const { return read_now_; }
  [[nodiscard]] const std::set<PortId>& stuck() const { return stuck_; }
  [[nodiscard]] const std::set<PortId>& silent() const { return silent_; }
  // Host ports whose own data counters gave nothing, and for which the switch's end of the cable stands in.
  [[nodiscard]] const std::set<PortId>& blind() const { return blind_; }

 private:
  static constexpr int never = -1000;
  struct PortReading {
    Gbps xmit = -1;
    History sent{};
    History received{};
    float mean_sent = 0;
    float mean_received = 0;
    float expected = 0;
    int fell_at = never;  // to under half, by itself
    int restless_until = never;
    double packet_bytes = full_packet_bytes;
    int fresh_at = never;
    int wait_read_at = never;
    bool rose = false;  // to over double, since it fell
    bool waiting = false;
  };

  void absorb(const PortSample& sample);
  void set_rates(PortId port, const PortSample& sample, Increment xmit, Increment rcv);

  const Fabric* fabric_;
  ByPort<PortReading> ports_;
  std::map<PortId, std::array<Gbps, sl_count>> by_sl_;
  std::vector<PortId> read_now_;
  std::set<PortId> stuck_;
  std::set<PortId> silent_;
  std::set<PortId> blind_;
  std::optional<TimePoint> last_sweep_;
  double period_s_ = 0;
  int step_ = 0;
};

}  // namespace ibshare::estimate
