#pragma once

#include "cli/offline_input.hpp"
#include "cli/output.hpp"

// What `check` and `plan` both report.
namespace ibshare::cli {

// The fabric, and what was assumed about it.
void print_basis(const OfflinePlan& offline, const Arguments& arguments);
// That, and a row for each tenant.
void print_summary(const OfflinePlan& offline, const Arguments& arguments);
Json summary_json(const OfflinePlan& offline, const Result<>& admitted, const Arguments& arguments);

// What each fact was read from: a file or a flag, and null for one that was assumed.
Json sources_json(const Basis& basis);

// The plan's tenants in the order to show them: the default tenant last.
std::vector<TenantId> tenants_to_show(const policy::Policy& policy);

}  // namespace ibshare::cli
