#pragma once

#include <cstddef>
#include <string_view>

namespace ibshare::wire {

inline constexpr std::string_view frame_magic = "IBSH";
inline constexpr std::size_t frame_version_offset = 4;
inline constexpr std::size_t frame_length_offset = 8;
// Four spare bytes keep the body aligned for its 64-bit fields.
inline constexpr std::size_t frame_header_bytes = 16;

}  // namespace ibshare::wire
