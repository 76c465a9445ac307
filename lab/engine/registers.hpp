#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <vector>

#include "lab/engine/hardware.hpp"

// What a device's management agent can read and write.
namespace ibshare::lab {

// The lane of each SL, four bits each, SL0 lowest. A lane that the link does not run drops the packet.
struct LaneMap {
  std::uint64_t nibbles = 0;

  [[nodiscard]] int lane(int sl) const { return static_cast<int>(nibbles >> (4 * sl) & 0xf); }
  void set(int sl, int lane) {
    nibbles = (nibbles & ~(std::uint64_t{0xf} << (4 * sl))) | static_cast<std::uint64_t>(lane) << (4 * sl);
  }
  bool operator==(const LaneMap&) const = default;
};

struct Marking {
  std::bitset<256> victim_mask;
  int threshold = 0;  // 0 never marks
  int packet_blocks = 0;
  int marking_rate = 0;
};

struct MarkedPacket {
  Lid source{};
  Lid destination{};
  Sl sl{};
  Picos at = 0;
};

struct MarkLog {
  static constexpr std::size_t capacity = 15;
  std::array<MarkedPacket, capacity> ring{};
  std::uint64_t count = 0;  // the newest is at (count - 1) % capacity
  std::bitset<256> ports;
};

struct Reaction {
  std::uint16_t timer = 0;  // in 1.024 us; at 0 the index never falls
  std::uint8_t increase = 0;
  std::uint8_t min_index = 0;
};

struct Delay {
  std::uint8_t shift = 0;
  std::uint16_t multiplier = 0;
};

struct Throttling {
  bool by_sl = false;  // else each queue pair has its own index
  std::array<Reaction, sl_count> reactions{};
  std::vector<Delay> table;  // empty, or longer than `limit`
  int limit = 0;
};

// Totals since power-on. Bytes include headers.
struct Traffic {
  std::uint64_t xmit_bytes = 0;
  std::uint64_t xmit_packets = 0;
  std::uint64_t rcv_bytes = 0;
  std::uint64_t rcv_packets = 0;
  std::array<std::uint64_t, sl_count> xmit_bytes_by_sl{};
  std::uint64_t discards = 0;
  std::uint64_t wait = 0;  // picoseconds with data queued and nothing sent, for lack of credits
  std::array<std::uint64_t, max_lanes> lane_wait{};  // picoseconds with data queued and too few credits
};

}  // namespace ibshare::lab
