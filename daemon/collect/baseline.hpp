#pragma once

#include <array>
#include <memory>
#include <optional>

#include "fabric/sweep.hpp"
#include "mad/performance_attributes.hpp"

namespace ibshare::collect {

using WordsBySl = std::array<std::uint64_t, sl_count>;

// A port's raw counters at one moment. Empty ones were not read.
struct Reading {
  TimePoint at{};
  Increment xmit_words;
  Increment rcv_words;
  Increment xmit_packets;
  Increment xmit_wait;
  std::unique_ptr<WordsBySl> by_sl;
};

// How far a raw counter moved. Unknown if either value is missing or stuck, or if it went back.
Increment moved(Increment before, Increment after);

// Turns one port's successive readings into samples.
class Baseline {
 public:
  // Empty for the first reading, unless it shows a stuck counter.
  std::optional<PortSample> advance(PortId port, Reading reading);
  [[nodiscard]] PortSample unanswered(PortId port, TimePoint now) const;
  // Empty unless the last reading is this recent, and shows one.
  [[nodiscard]] std::optional<SentTotal> total(PortId port, TimePoint since) const;
  // We cleared the wait counter ourselves; empty if we cannot be sure of it.
  void restart_wait(Increment value);
  // The same for the counters of these SLs.
  void restart_sls(std::uint16_t sls, bool sure);

 private:
  std::optional<Reading> last_;
  Increment older_wait_;  // the last one read, which may be from before `last_`
};

}  // namespace ibshare::collect
