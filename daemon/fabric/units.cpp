#include "fabric/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "fabric/ids.hpp"

namespace ibshare {
namespace {

struct SpeedInfo {
  std::string_view name;
  Gbps per_lane;  // after line coding
};

constexpr std::array<SpeedInfo, 9> speed_table{{{"SDR", 2},
                                                {"DDR", 4},
                                                {"QDR", 8},
                                                {"FDR10", 10},
                                                {"FDR", 14.0625 * 64 / 66},
                                                {"EDR", 25},
                                                {"HDR", 50},
                                                {"NDR", 100},
                                                {"XDR", 200}}};

}  // namespace

Gbps LinkType::gbps() const { return width * speed_table[raw(speed)].per_lane; }

std::optional<Speed> parse_speed(std::string_view name) {
  const auto same_letter = [](unsigned char typed, char upper) { return std::toupper(typed) == upper; };
  for (std::size_t i = 0; i < speed_table.size(); ++i) {
    if (std::ranges::equal(name, speed_table[i].name, same_letter)) return static_cast<Speed>(i);
  }
  return std::nullopt;
}

std::string_view to_string(Speed speed) { return speed_table[raw(speed)].name; }

std::string to_string(LinkType link) {
  return std::to_string(link.width) + "x" + std::string(to_string(link.speed));
}

}  // namespace ibshare
