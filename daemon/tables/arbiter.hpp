#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "fabric/settings.hpp"
#include "fabric/units.hpp"

// What a port's two arbitration tables give each lane.
namespace ibshare::tables {

inline constexpr std::size_t lane_count = 16;

// An entry starts a packet while it has weight left. Devices differ in whether it repays the overdraft on its
// next turn (deficit) or is forgiven it (whole packet).
enum class ArbiterVariant : std::uint8_t { whole_packet, deficit };

struct ArbiterSetup {
  VlArbTable low;
  VlArbTable high;
  // The high table sends until it has passed this many 4,096 bytes, then the low one sends a packet. 255: no
  // end.
  std::uint8_t high_limit = 0;
  // On the wire, by lane. 0 for a lane that sends nothing; every other lane always has a packet waiting.
  std::array<int, lane_count> packet_bytes{};
};

struct LaneService {
  double share = 0;
  // The most that other lanes send while a packet is first in this one. It also holds when some of them
  // pause. None for a lane that starves.
  std::optional<std::int64_t> max_wait_bytes;
};

using PortService = std::array<LaneService, lane_count>;

PortService analyze_arbiter(const ArbiterSetup& setup, ArbiterVariant variant);

}  // namespace ibshare::tables
