#pragma once

#include <string>

#include "fabric/subnet.hpp"
#include "plan/plan.hpp"

namespace ibshare::testing {

// A policy read, matched and planned on a subnet. Throws if any of that fails.
struct Planned {
  // `tenants` is the YAML that goes under the key of that name, as a flow mapping.
  Planned(Subnet on, const std::string& tenants, const plan::SlAssignment& previous = {});

  [[nodiscard]] TenantId id(const std::string& tenant) const;
  [[nodiscard]] PortId port(const std::string& node) const;

  Subnet subnet;
  policy::Policy policy;
  policy::Membership members;
  plan::Plan plan;
};

}  // namespace ibshare::testing
