#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

// What the reader and the writer of qos-policy.conf share.
namespace ibshare::formats {

inline constexpr std::string_view block_begins = "# BEGIN IBShare";
inline constexpr std::string_view block_ends = "# END IBShare";
inline constexpr std::uint16_t default_partition = 0x7fff;

inline std::string qos_field(std::string_view key, std::string_view value) {
  return fmt::format("        {}: {}\n", key, value);
}

}  // namespace ibshare::formats
