#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "fabric/subnet.hpp"
#include "formats/virtual_ports.hpp"

namespace ibshare::formats {

struct PartitionsFile {
  Partitions ports;
  std::map<std::uint16_t, std::string> names;
  std::vector<Error> warnings;  // above all, of what OpenSM would not accept
};

// OpenSM's partitions.conf, as the fabric's adapter and router ports, full and limited members alike. Left
// out are GUIDs that the fabric lacks, SELF, and partitions whose P_Key OpenSM would choose. Every port is in
// the default partition, as under OpenSM.
Result<Partitions> parse_partitions(std::string_view text, const std::string& file, const Fabric& fabric);
// The same and more, from the file's bytes as OpenSM sees them. A virtual port counts as its physical one.
Result<PartitionsFile> parse_partitions_file(const std::string& bytes, const std::string& file,
                                             const Fabric& fabric, const VirtualPorts& virtual_ports = {});

}  // namespace ibshare::formats
