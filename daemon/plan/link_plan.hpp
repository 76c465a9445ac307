#pragma once

#include <span>

#include "plan/lanes.hpp"
#include "plan/plan.hpp"

namespace ibshare::plan {

struct Crossing {
  TenantId tenant{};
  Gbps guarantee = 0;  // at least the sum of those of the tenants nested in it
  auto operator<=>(const Crossing&) const = default;
};

// Everything that one port's plan depends on, besides the policy and the SLs.
struct LinkSituation {
  Gbps capacity = 0;
  PortCapabilities port;
  bool cc_divides = false;
  std::vector<Crossing> crossings;
  bool operator==(const LinkSituation&) const = default;
};

// `has_own_ports` is false for a tenant whose ports all belong to tenants nested in it.
LinkPlan plan_link(const LinkSituation& link, const policy::Policy& policy, const ByTenant<Sl>& sls,
                   const ByTenant<bool>& has_own_ports);

}  // namespace ibshare::plan
