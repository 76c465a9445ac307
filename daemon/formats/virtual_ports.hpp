#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "base/result.hpp"
#include "fabric/ids.hpp"
#include "formats/file.hpp"

namespace ibshare::formats {

inline constexpr std::size_t max_virtual_ports_bytes = 256 * mebibyte;

// The GUID of the physical port that carries each virtual function, by the function's port and node GUIDs.
using VirtualPorts = std::unordered_map<Guid, Guid>;

// The opensm-virtualization.dump that NVIDIA's subnet manager writes.
Result<VirtualPorts> parse_virtual_ports(std::string_view text, const std::string& file);

}  // namespace ibshare::formats
