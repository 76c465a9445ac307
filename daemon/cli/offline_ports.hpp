#pragma once

#include <string>
#include <vector>

#include "cli/offline_input.hpp"

// What the ports of a subnet that is read from files are taken to offer.
namespace ibshare::cli {

// --probe, --opensm-conf, and the flags that stand in for them.
Options port_options();

// Fills in the survey: from flags first, then probe's file, then the dump, and within the options' limits.
Result<Basis> survey_from_files(OfflineSubnet& subnet, const Arguments& arguments);

// "read at most 2 lanes from opensm.conf; assumed 8 table entries and static routing"
std::string basis_text(const Basis& basis);

// The refusal that the daemon would have for the options' routing engine.
std::optional<Error> engine_objection(const formats::OpensmOptions& options, bool first_only);

}  // namespace ibshare::cli
