#include "collect/baseline.hpp"

#include <algorithm>
#include <utility>

namespace ibshare::collect {
namespace {

constexpr std::uint64_t bytes_per_word = 4;

Increment moved_bytes(Increment before, Increment after) {
  const Increment words = moved(before, after);
  return words ? Increment(*words * bytes_per_word) : std::nullopt;
}

// A fast port fills one SL's counter within a period. That SL then sent what the others leave of the total.
std::vector<std::uint64_t> moved_by_sl(const Reading& before, const Reading& after, Increment total) {
  if (!before.by_sl || !after.by_sl) return {};
  std::vector<std::uint64_t> bytes(sl_count);
  std::optional<std::size_t> stuck;
  std::uint64_t counted = 0;
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (const Increment increment = moved_bytes((*before.by_sl)[sl], (*after.by_sl)[sl])) {
      counted += bytes[sl] = *increment;
    } else if (!total || (*after.by_sl)[sl] != mad::stuck_counter || std::exchange(stuck, sl)) {
      return {};
    }
  }
  // A small remainder is only the time between the two readings.
  if (stuck && *total > counted + *total / 20) bytes[*stuck] = *total - counted;
  return bytes;
}

}  // namespace

Increment moved(Increment before, Increment after) {
  if (!before || !after || *after == mad::stuck_counter || *after < *before) return std::nullopt;
  return *after - *before;
}

std::optional<PortSample> Baseline::advance(PortId port, Reading reading) {
  if (last_ && reading.at <= last_->at) return std::nullopt;
  PortSample sample{.port = port, .interval = Duration(1)};
  sample.stuck = std::ranges::count(std::array{reading.xmit_words, reading.rcv_words, reading.xmit_packets,
                                               reading.xmit_wait},
                                    Increment(mad::stuck_counter)) > 0;
  const bool first = !last_;
  if (!first) {
    sample.interval = reading.at - last_->at;
    sample.xmit_bytes = moved_bytes(last_->xmit_words, reading.xmit_words);
    sample.rcv_bytes = moved_bytes(last_->rcv_words, reading.rcv_words);
    sample.xmit_packets = moved(last_->xmit_packets, reading.xmit_packets);
    sample.xmit_wait = moved(last_->xmit_wait, reading.xmit_wait);
    // A counter that stood still over a longer time also stood still in this interval.
    if (!last_->xmit_wait && moved(older_wait_, reading.xmit_wait) == Increment(0)) sample.xmit_wait = 0;
    sample.xmit_bytes_by_sl = moved_by_sl(*last_, reading, sample.xmit_bytes);
  }
  if (reading.xmit_wait) older_wait_ = reading.xmit_wait;
  last_ = std::move(reading);
  return first && !sample.stuck ? std::nullopt : std::optional(std::move(sample));
}

std::optional<SentTotal> Baseline::total(PortId port, TimePoint since) const {
  const Increment bytes = last_ && last_->at >= since ? moved_bytes(0, last_->xmit_words) : std::nullopt;
  return bytes ? std::optional(SentTotal{port, *bytes, last_->at}) : std::nullopt;
}

PortSample Baseline::unanswered(PortId port, TimePoint now) const {
  const Duration interval = last_ ? now - last_->at : Duration::zero();
  return {.port = port, .interval = std::max(interval, Duration(1)), .unanswered = true};
}

void Baseline::restart_sls(std::uint16_t sls, bool sure) {
  if (!last_ || !last_->by_sl) return;
  if (!sure) return last_->by_sl.reset();
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if ((sls >> sl & 1U) != 0) (*last_->by_sl)[sl] = 0;
  }
}

void Baseline::restart_wait(Increment value) {
  older_wait_ = value;
  if (last_) last_->xmit_wait = value;
}

}  // namespace ibshare::collect
