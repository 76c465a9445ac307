#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "fabric/topology.hpp"
#include "formats/file.hpp"

namespace ibshare::formats {

// A 49,000-port subnet takes about 20 MiB.
inline constexpr std::size_t max_topology_bytes = 256 * mebibyte;
inline constexpr std::size_t max_topology_ports = 4'000'000;

// The output of ibnetdiscover: plain, grouped or `-p`, or as ibdiagnet writes it. Lines that are not part of
// it, such as shell prompts, are skipped; a dump that was cut short is refused, since each cable must be
// listed at both ends. Nodes keep the file's order and LIDs stay as written: see
// Fabric::assign_missing_lids().
Result<Fabric> parse_topology(std::string_view text, const std::string& file);
Result<Fabric> read_topology(const std::filesystem::path& path);

// In ibnetdiscover's plain format, which ibsim loads. Nodes without a cable are left out.
std::string format_topology(const Fabric& fabric, std::string_view title = "written by ibshare");

}  // namespace ibshare::formats
