#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "fabric/subnet.hpp"

namespace ibshare::formats {

// OpenSM's partitions.conf, as the fabric's adapter and router ports, full and limited members alike. Left
// out are GUIDs that the fabric lacks, SELF, and partitions whose P_Key OpenSM would choose. Every port is in
// the default partition, as under OpenSM.
Result<Partitions> parse_partitions(std::string_view text, const std::string& file, const Fabric& fabric);

}  // namespace ibshare::formats
