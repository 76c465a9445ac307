#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <memory>
#include <vector>

#include "fabric/ids.hpp"

namespace ibshare {

struct VlArbEntry {
  Vl vl{};
  std::uint8_t weight = 0;  // 64-byte blocks. Zero skips the entry, so never round down to it.
  auto operator<=>(const VlArbEntry&) const = default;
};

// Entries past the end are written with weight 0.
using VlArbTable = std::vector<VlArbEntry>;
using Sl2Vl = std::array<Vl, sl_count>;

// What comes in on this port of a switch, on one of these SLs, takes that lane. A later entry wins.
struct InputLane {
  std::uint8_t input = 0;
  Vl vl{};
  std::uint16_t sls = 0xffff;  // bit n is SL n

  void apply_to(Sl2Vl& map) const {
    for (std::size_t sl = 0; sl < sl_count; ++sl) map[sl] = (sls >> sl & 1U) != 0 ? vl : map[sl];
  }
  bool operator==(const InputLane&) const = default;
};

// One output port's lanes.
struct LaneTables {
  VlArbTable low;
  VlArbTable high;
  Sl2Vl sl2vl{};  // on a switch, for every input port that has no lane of its own
  std::vector<InputLane> by_input;

  [[nodiscard]] Sl2Vl map_from(unsigned input) const {
    Sl2Vl map = sl2vl;
    for (const InputLane own : by_input) {
      if (own.input == input) own.apply_to(map);
    }
    return map;
  }
  bool operator==(const LaneTables&) const = default;
};

// A sender's delay for one index: (packet time >> shift) * multiplier.
struct CcTableEntry {
  std::uint8_t shift = 0;        // 0 to 3
  std::uint16_t multiplier = 0;  // 14 bits
  bool operator==(const CcTableEntry&) const = default;
};

// CCTI_Limit is the last index.
using CcTable = std::vector<CcTableEntry>;

struct SlCc {
  std::uint16_t timer = 0;     // units of 1.024 us between steps down the table
  std::uint8_t increase = 0;   // steps up for each marked packet
  std::uint8_t min_index = 0;  // the floor of the index, which caps the rate
  bool operator==(const SlCc&) const = default;
};

// Always SL-level control, on all 16 SLs.
struct AdapterCc {
  std::array<SlCc, sl_count> by_sl{};
  std::shared_ptr<const CcTable> table;  // never null
  bool operator==(const AdapterCc& other) const {
    return by_sl == other.by_sl && (table == other.table || *table == *other.table);
  }
};

struct SwitchCc {
  std::bitset<256> victim_mask;    // by port number: these mark even while short of credits
  std::uint8_t threshold = 0;      // 0 never marks, 15 marks soonest
  std::uint8_t packet_size = 0;    // 64-byte blocks; smaller packets are never marked
  std::uint16_t marking_rate = 0;  // mean number of packets between marks
  bool operator==(const SwitchCc&) const = default;
};

// The most that an adapter port may send on each SL, as on the wire: deduced to be Mb/s. 0 is unlimited.
using RateLimits = std::array<std::uint32_t, sl_count>;
inline constexpr std::uint32_t max_rate_limit = (1U << 20) - 1;

// What the devices should hold. Null leaves a device alone. Most ports hold one of a few values, which
// they share, and an unchanged value keeps its pointer from one period to the next.
struct Settings {
  ByPort<std::shared_ptr<const LaneTables>> lanes;
  ByPort<std::shared_ptr<const AdapterCc>> adapters;
  ByNode<std::shared_ptr<const SwitchCc>> switches;
  // Null gives a port its original back, which is then forgotten. Zeros lift ours without that write to disk.
  ByPort<std::shared_ptr<const RateLimits>> limits;
  bool operator==(const Settings&) const = default;  // of the pointers
};

}  // namespace ibshare
