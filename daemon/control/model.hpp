#pragma once

#include "fabric/subnet.hpp"
#include "plan/plan.hpp"
#include "policy/policy.hpp"

namespace ibshare::control {

// What a controller works on. All four must outlive it; when one changes, make a new controller.
struct Model {
  const Subnet& subnet;
  const policy::Policy& policy;
  const policy::Membership& members;
  const plan::Plan& plan;
};

}  // namespace ibshare::control
