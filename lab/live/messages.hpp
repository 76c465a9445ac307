#pragma once

#include "lab/agents/mad_counts.hpp"
#include "lab/live/programs.hpp"

// The JSON that a live lab reads and writes.
namespace ibshare::lab {

// Nothing unless the text is the output of `ibshare status --json`.
std::optional<DaemonStatus> parse_status(const std::string& text);
std::string mads_json(const MadCounts& counts, const Fabric& fabric);
std::string sent_json(const std::map<std::string, std::uint64_t>& bytes);
std::string rates_json(const std::map<std::string, Gbps>& rates);

}  // namespace ibshare::lab
