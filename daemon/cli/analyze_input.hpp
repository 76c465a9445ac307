#pragma once

#include <vector>

#include "cli/command.hpp"
#include "tables/arbiter_fit.hpp"
#include "tables/table_search.hpp"

// Where `analyze` gets its tables: flags, an opensm.conf, smpquery's output, a live port, or a search.
namespace ibshare::cli {

struct AnalyzeInput {
  tables::FittedPort port;
  // Of a path: from the adapter, between switches, and to the adapter. Only an opensm.conf makes them differ.
  std::array<tables::FittedPort, 3> hops;
  // Under --want:
  std::vector<tables::LaneWish> wishes;
  // Of --link, to turn bytes into time.
  std::optional<Gbps> rate;
};

Result<AnalyzeInput> load_analyze_input(const Arguments& arguments);

}  // namespace ibshare::cli
