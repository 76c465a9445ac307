#pragma once

#include <string>

#include "fabric/subnet.hpp"
#include "plan/deployment.hpp"

namespace ibshare::testing {

// A policy read, matched and planned on a subnet. Throws if any of that fails.
struct Planned : Deployment {
  // `tenants` is the YAML that goes under the key of that name, as a flow mapping.
  Planned(Subnet on, const std::string& tenants, const plan::SlAssignment& previous = {});

  [[nodiscard]] TenantId id(const std::string& tenant) const;
  [[nodiscard]] PortId port(const std::string& node) const;
  [[nodiscard]] std::shared_ptr<const Deployment> shared() const {
    return std::make_shared<const Deployment>(*this);
  }
};

}  // namespace ibshare::testing
