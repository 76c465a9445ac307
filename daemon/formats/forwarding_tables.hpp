#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "fabric/routes.hpp"
#include "formats/file.hpp"

namespace ibshare::formats {

// A 49,000-port subnet's tables take about 4 GiB as text, and are read as a stream.
inline constexpr std::uint64_t max_forwarding_bytes = std::uint64_t{32} << 30;

// The output of ibroute, dump_fts or dump_lfts, or OpenSM's opensm-lfts.dump or opensm.fdbs: one file, or a
// directory of them. Every switch needs a table. An entry that names its port's GUID follows that port, so
// the LIDs may have changed since.
Result<Routes> read_forwarding_tables(const std::filesystem::path& path, const Fabric& fabric);
Result<Routes> parse_forwarding_tables(std::string_view text, const std::string& file, const Fabric& fabric);

// For OpenSM's `file` routing engine, which also follows the GUIDs.
std::string format_forwarding_tables(const Fabric& fabric, const Routes& routes);

}  // namespace ibshare::formats
