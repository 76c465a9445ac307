#pragma once

#include <filesystem>

#include "base/result.hpp"
#include "fabric/topology.hpp"
#include "mad/engine.hpp"

namespace ibshare::discover {

struct Walked {
  Fabric fabric;
  std::vector<std::pair<PortId, unsigned>> pkey_blocks;  // of each linked end port
  std::size_t unanswered = 0;
};

// At protection level 2 a device tells its GUID only to those who bring its key, so a walk must know whom it
// will meet. This one visits what the files `neighbors` and `guid2lid` of the subnet manager's cache list,
// and keeps what the devices confirm.
Result<Walked> walk_by_cache(mad::Engine& engine, const std::filesystem::path& cache);

}  // namespace ibshare::discover
