#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace ibshare {

// Local route header, transport header and both checksums.
inline constexpr int packet_overhead_bytes = 26;
inline constexpr int max_mtu_bytes = 4096;
inline constexpr int full_packet_bytes = max_mtu_bytes + packet_overhead_bytes;

enum class Speed : std::uint8_t { sdr, ddr, qdr, fdr10, fdr, edr, hdr, ndr, xdr };

struct LinkType {
  std::uint8_t width = 4;  // 1, 2, 4, 8 or 12 physical lanes
  Speed speed = Speed::sdr;

  [[nodiscard]] Gbps gbps() const;
  bool operator==(const LinkType&) const = default;
};

// "EDR", in any letter case.
std::optional<Speed> parse_speed(std::string_view name);
std::string_view to_string(Speed speed);
// "4xEDR"
std::string to_string(LinkType link);

}  // namespace ibshare
