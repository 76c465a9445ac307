#include "estimate/readings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ibshare::estimate {
namespace {

Gbps rate_of(std::uint64_t bytes, Duration interval) {
  return static_cast<double>(bytes) * 8e-9 / seconds(interval);
}

void keep_if(std::set<PortId>& set, PortId port, bool member) {
  if (member) {
    set.insert(port);
  } else {
    set.erase(port);
  }
}

void push(Readings::History& history, float& mean, Gbps rate) {
  std::shift_right(history.begin(), history.end(), 1);
  history[0] = static_cast<float>(rate);
  mean += (history[0] - mean) / 10;
}

}  // namespace

void Readings::absorb(const Sweep& sweep) {
  ++step_;
  if (last_sweep_ && sweep.at > *last_sweep_) {
    period_s_ = seconds(sweep.at - *last_sweep_);
  } else if (!sweep.ports.empty()) {
    period_s_ = seconds(std::ranges::min_element(sweep.ports, {}, &PortSample::interval)->interval);
  }
  last_sweep_ = sweep.at;
  by_sl_.clear();
  read_now_.clear();
  for (const PortSample& sample : sweep.ports) {
    if (raw(sample.port) < ports_.size() && sample.interval > Duration::zero()) absorb(sample);
  }
  for (const PortSample& sample : sweep.ports) {
    if (blind_.empty() || raw(sample.port) >= ports_.size() || sample.interval <= Duration::zero()) continue;
    const PortId host = (*fabric_)[sample.port].peer;
    if (blind_.contains(host)) set_rates(host, sample, sample.rcv_bytes, sample.xmit_bytes);
  }
}

void Readings::absorb(const PortSample& sample) {
  const PortId port = sample.port;
  read_now_.push_back(port);
  keep_if(stuck_, port, sample.stuck);
  keep_if(silent_, port, sample.unanswered);
  if (!fabric_->node_of(port).is_switch() && (*fabric_)[port].linked()) {
    keep_if(blind_, port, !sample.xmit_bytes || !sample.rcv_bytes);
  }

  PortReading& reading = ports_[port];
  if (sample.xmit_bytes && sample.xmit_packets.value_or(0) > 0) {
    const double mean = static_cast<double>(*sample.xmit_bytes) / static_cast<double>(*sample.xmit_packets);
    reading.packet_bytes = std::clamp<double>(mean, packet_overhead_bytes, full_packet_bytes);
  }
  if (sample.xmit_wait) {
    // Ticks last a few nanoseconds, so this is about 1% of the time. Healthy ports wait now and then.
    constexpr double noticeable_ticks_per_s = 2e6;
    reading.waiting =
        static_cast<double>(*sample.xmit_wait) > noticeable_ticks_per_s * seconds(sample.interval);
    reading.wait_read_at = step_;
  }
  set_rates(port, sample, sample.xmit_bytes, sample.rcv_bytes);
  // Counters that another tool has cleared, or that ignored our own clearing, do not add up to the total.
  const double counted = std::accumulate(sample.xmit_bytes_by_sl.begin(), sample.xmit_bytes_by_sl.end(), 0.0);
  const auto total = static_cast<double>(sample.xmit_bytes.value_or(0));
  if (sample.xmit_bytes_by_sl.size() == sl_count && std::abs(counted - total) < total / 10) {
    std::ranges::transform(sample.xmit_bytes_by_sl, by_sl_[port].begin(),
                           [&](std::uint64_t bytes) { return rate_of(bytes, sample.interval); });
  }
}

void Readings::set_rates(PortId port, const PortSample& sample, Increment xmit, Increment rcv) {
  // A counter that was cleared or replaced unnoticed can claim more than the link carries.
  const Gbps possible = 1.5 * (*fabric_)[port].link.gbps();
  PortReading& reading = ports_[port];
  if (rcv && rate_of(*rcv, sample.interval) <= possible)
    push(reading.received, reading.mean_received, rate_of(*rcv, sample.interval));
  if (!xmit || rate_of(*xmit, sample.interval) > possible) return;
  reading.xmit = rate_of(*xmit, sample.interval);
  push(reading.sent, reading.mean_sent, reading.xmit);
  constexpr int longest_cycle = 12;  // periods
  const History& sent = reading.sent;
  reading.rose |= sent[0] > 2 * sent[1];
  const bool fell = sent[0] < std::min(sent[1], reading.expected) / 2 && !reading.waiting;
  if (fell && sent[1] > possible / 100 && std::exchange(reading.rose, false)) {
    if (step_ - reading.fell_at <= longest_cycle) reading.restless_until = step_ + 2 * longest_cycle;
    reading.fell_at = step_;
  }
  if (seconds(sample.interval) < 1.5 * period_s_) reading.fresh_at = step_;
}

void Readings::carry(const Renumbering& ids) {
  fabric_ = &ids.after.subnet.fabric;
  ids.carry(ports_, by_sl_, read_now_, stuck_, silent_, blind_);
}

std::optional<Gbps> Readings::xmit(PortId port) const {
  return ports_[port].xmit < 0 ? std::nullopt : std::optional(ports_[port].xmit);
}

Range Readings::rcv_range(PortId port) const {
  if (!xmit(port)) return {0, (*fabric_)[port].link.gbps()};
  const History& rates = received(port);
  const Gbps slack = 0.01 * rates[0] + (fresh(port) ? 0.1 : 1) * std::abs(rates[0] - rates[1]);
  return {std::max(rates[0] - slack, 0.0), rates[0] + slack};
}

const std::array<Gbps, sl_count>* Readings::by_sl(PortId port) const {
  const auto found = by_sl_.find(port);
  return found == by_sl_.end() ? nullptr : &found->second;
}

}  // namespace ibshare::estimate
