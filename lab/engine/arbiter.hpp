#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "lab/engine/hardware.hpp"

namespace ibshare::lab {

using LaneMask = std::uint32_t;

// Calls `visit` with each lane in a mask.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(LaneMask mask, Visit&& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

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
    entries_of_ = {};
    for (std::uint8_t i = 0; i < arbiter_entries; ++i) {
      if (entries[i].weight == 0 || entries[i].lane >= max_lanes) continue;
      lanes_ |= 1U << entries[i].lane;
      entries_of_[entries[i].lane] |= 1U << i;
    }
  }
  [[nodiscard]] const ArbiterEntries& entries() const { return entries_; }
  // The lanes that have weight.
  [[nodiscard]] LaneMask lanes() const { return lanes_; }

  // `ready` must hold one of lanes(). An entry whose lane is not ready forfeits the rest of its turn.
  [[gnu::always_inline]] int choose(LaneMask ready, ArbiterKind kind) {
    if (balance_ > 0 && (ready >> entries_[at_].lane & 1) != 0) return entries_[at_].lane;
    if (kind == ArbiterKind::deficit) return choose_repaying(ready);
    unsigned candidates = 0;
    for_each_lane(ready, [&](int lane) { candidates |= entries_of_[lane]; });
    const unsigned from = at_ + 1U;
    const unsigned at =
        (from + std::countr_zero((candidates << arbiter_entries | candidates) >> from)) % arbiter_entries;
    at_ = static_cast<std::uint8_t>(at);
    balance_ = entries_[at].weight;
    return entries_[at].lane;
  }
  void charge(int bytes) { balance_ = static_cast<std::int16_t>(balance_ - blocks(bytes)); }

 private:
  // Each turn, used or not, pays towards what the entry has overdrawn.
  int choose_repaying(LaneMask ready) {
    unsigned at = at_;
    int balance = balance_;
    do {
      overdrawn_[at] = static_cast<std::uint8_t>(std::max(-balance, 0));
      at = (at + 1) % arbiter_entries;
      balance = entries_[at].weight - overdrawn_[at];
    } while (balance <= 0 || (ready >> entries_[at].lane & 1) == 0);
    balance_ = static_cast<std::int16_t>(balance);
    at_ = static_cast<std::uint8_t>(at);
    return entries_[at].lane;
  }

  std::int16_t balance_ = 0;  // of the entry whose turn it is
  std::uint8_t lanes_ = 0;
  std::uint8_t at_ = arbiter_entries - 1;
  std::array<std::uint8_t, max_lanes> entries_of_{};  // a bit for each of the lane's entries with weight
  ArbiterEntries entries_{};
  std::array<std::uint8_t, arbiter_entries> overdrawn_{};  // less than a packet
};

// An output port's choice among its lanes.
class Arbiter {
 public:
  ArbiterTable high;
  ArbiterTable low;
  std::uint8_t high_limit = 0;  // in 4096 bytes; 255 has no end

  [[nodiscard]] LaneMask lanes() const { return high.lanes() | low.lanes(); }

  // Picks among `ready`, which must hold one of lanes(), and charges for that lane's packet.
  template <class Sizes>
  [[gnu::always_inline]] int grant(LaneMask ready, const Sizes& bytes, ArbiterKind kind) {
    const auto high_spent = [&] { return high_limit != 255 && high_bytes_ > high_limit * 4096; };
    const bool use_high = (ready & high.lanes()) != 0 && !((ready & low.lanes()) != 0 && high_spent());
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
