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

// What a dump says of a port besides its cable.
struct PortFacts {
  std::optional<std::uint8_t> lanes_offered;  // VLCap
  std::optional<std::uint8_t> lanes;          // OperVLs
  std::optional<std::uint8_t> low_entries;
  std::optional<std::uint8_t> high_entries;
};

// VLCap, OperVLs and max_op_vls are codes: 1 to 5 mean 1, 2, 4, 8 and 15 data lanes.
inline std::optional<std::uint8_t> lanes_of_code(std::uint64_t code) {
  return code >= 1 && code <= 5 ? std::optional<std::uint8_t>(code == 5 ? 15 : 1 << (code - 1))
                                : std::nullopt;
}

struct Dump {
  Fabric fabric;
  ByPort<PortFacts> ports;
  std::vector<Error> warnings;
};

// The output of ibnetdiscover or iblinkinfo, opensm-subnet.lst or ibdiagnet2.db_csv. Lines that are not part
// of it, such as shell prompts, are skipped; a dump that was cut short is refused. Nodes keep the file's
// order and LIDs stay as written: see Fabric::assign_missing_lids().
Result<Dump> parse_dump(std::string_view text, const std::string& file);
// The same, for the fabric alone.
Result<Fabric> parse_topology(std::string_view text, const std::string& file);
Result<Fabric> read_topology(const std::filesystem::path& path);

// In ibnetdiscover's plain format, which ibsim loads. Nodes without a cable are left out.
std::string format_topology(const Fabric& fabric, std::string_view title = "written by ibshare");

}  // namespace ibshare::formats
