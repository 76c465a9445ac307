#pragma once

#include "cli/offline_input.hpp"
#include "cli/output.hpp"

// What `check` and `plan` both report.
namespace ibshare::cli {

// The fabric, what was assumed about it, and a row for each tenant.
void print_summary(const Deployment& offline, const Arguments& arguments);
Json summary_json(const Deployment& offline, const Result<>& admitted, const Arguments& arguments);

// The plan's tenants in the order to show them: the default tenant last.
std::vector<TenantId> tenants_to_show(const policy::Policy& policy);

}  // namespace ibshare::cli
