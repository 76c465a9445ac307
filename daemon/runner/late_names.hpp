#pragma once

#include "formats/node_names.hpp"
#include "runner/jobs.hpp"

namespace ibshare::runner {

// Reads the descriptions of hosts that are in no tenant: a few hundred at most, from the `next` of them on.
Named read_late_names(mad::Engine& engine, const Deployment& deployment, const formats::NodeNames& names,
                      std::size_t& next);

}  // namespace ibshare::runner
