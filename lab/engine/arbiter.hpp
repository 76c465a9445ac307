#pragma once

#include <array>
#include <cstdint>

#include "lab/engine/hardware.hpp"

namespace ibshare::lab {

using LaneMask = std::uint32_t;

struct ArbiterEntry {
  std::uint8_t lane = 0;
  std::uint8_t weight = 0;  // in blocks
  bool operator==(const ArbiterEntry&) const = default;
};

inline constexpr int arbiter_entries = 8;
using ArbiterEntries = std::array<ArbiterEntry, arbiter_entries>;

// One weighted round-robin table.
class ArbiterTable {
 public:
  // The position is kept, so that rewriting a table often favours no entry.
  void program(const ArbiterEntries& entries) {
    entries_ = entries;
    lanes_ = 0;
    for (std::uint8_t i = 0; i < arbiter_entries; ++i) {
      if (entries[i].weight == 0) continue;
      lanes_ |= 1U << entries[i].lane;
      last_ = i;
    }
  }
  [[nodiscard]] const ArbiterEntries& entries() const { return entries_; }
  // The lanes that have weight.
  [[nodiscard]] LaneMask lanes() const { return lanes_; }

  // `ready` must hold one of lanes(). An entry whose lane is not ready forfeits the rest of its turn.
  int choose(LaneMask ready, ArbiterKind kind) {
    unsigned at = at_;
    int balance = balance_[at];
    while (balance <= 0 || (ready >> entries_[at].lane & 1) == 0) {
      balance_[at] = static_cast<std::int16_t>(kind == ArbiterKind::deficit ? std::min(balance, 0) : 0);
      at = at >= last_ ? 0 : at + 1;
      balance = balance_[at] + entries_[at].weight;
    }
    balance_[at] = static_cast<std::int16_t>(balance);
    at_ = static_cast<std::uint8_t>(at);
    return entries_[at].lane;
  }
  void charge(int bytes) { balance_[at_] = static_cast<std::int16_t>(balance_[at_] - blocks(bytes)); }

 private:
  ArbiterEntries entries_{};
  std::array<std::int16_t, arbiter_entries> balance_{};
  std::uint16_t lanes_ = 0;
  std::uint8_t at_ = arbiter_entries - 1;
  std::uint8_t last_ = 0;  // with weight
};

// An output port's choice among its lanes.
class Arbiter {
 public:
  ArbiterTable high;
  ArbiterTable low;
  std::uint8_t high_limit = 0;  // in 4096 bytes; 255 has no end

  [[nodiscard]] LaneMask lanes() const { return high.lanes() | low.lanes(); }

  // Picks among `ready`, which must hold one of lanes(), and charges for that lane's packet.
  int grant(LaneMask ready, const std::array<int, max_lanes>& bytes, ArbiterKind kind) {
    const bool high_spent = high_limit != 255 && high_bytes_ > high_limit * 4096;
    const bool use_high = (ready & high.lanes()) != 0 && !(high_spent && (ready & low.lanes()) != 0);
    ArbiterTable& table = use_high ? high : low;
    const int lane = table.choose(ready, kind);
    table.charge(bytes[lane]);
    if (!use_high) {
      high_bytes_ = 0;
    } else if (high_bytes_ <= 255 * 4096) {
      high_bytes_ += bytes[lane];
    }
    return lane;
  }

 private:
  int high_bytes_ = 0;  // since the low table last sent
};

}  // namespace ibshare::lab
