#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/result.hpp"
#include "fabric/ids.hpp"

namespace ibshare::formats {

// The operator's own names for nodes, by node GUID.
using NodeNames = std::unordered_map<Guid, std::string>;

// A node-name-map, as OpenSM and infiniband-diags read it: lines of `0xGUID "name"`.
Result<NodeNames> parse_node_names(std::string_view text, const std::string& file);
Result<NodeNames> read_node_names(const std::filesystem::path& path);

}  // namespace ibshare::formats
