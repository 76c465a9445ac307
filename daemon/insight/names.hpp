#pragma once

#include <span>
#include <string>

#include "fabric/names.hpp"
#include "reconcile/status.hpp"

// Says what a plan and the controller's report mean for an operator. No I/O and no clock.
namespace ibshare::insight {

// The description, or the GUID where there is none. Safe to print, like all the names here.
std::string node_name(const Node& node);
// "leaf3/17 -> spine1"
std::string link_name(const Fabric& fabric, PortId port);

// "12.8", or "4.0 to 12.8" where one figure could be wrong.
std::string rate_text(estimate::Range range);

// "a, b, c and 4 more"
std::string some_tenants(const Status& status, std::span<const TenantId> tenants);

}  // namespace ibshare::insight
