#pragma once

#include <memory>

#include "apply/probe.hpp"
#include "plan/plan.hpp"
#include "policy/policy.hpp"

namespace ibshare::service {

// A subnet and what its devices were found to offer. Never changed once made, so both threads may read it.
struct Site {
  Subnet subnet;
  apply::Survey survey;
};

// A policy planned for a site. Never changed once made.
struct Deployment {
  std::shared_ptr<const Site> site;
  policy::Policy policy;
  policy::Membership members;
  plan::Plan plan;
  Duration planning_took{};

  [[nodiscard]] const Subnet& subnet() const { return site->subnet; }
  [[nodiscard]] const Fabric& fabric() const { return site->subnet.fabric; }
};

}  // namespace ibshare::service
