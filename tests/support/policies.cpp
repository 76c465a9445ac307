#include "tests/support/policies.hpp"

#include <stdexcept>

#include "policy/members.hpp"
#include "policy/reader.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::testing {
namespace {

template <class T>
T or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().text());
  return std::move(*result);
}

}  // namespace

Planned::Planned(Subnet on, const std::string& tenants, const plan::SlAssignment& previous)
    : Deployment(or_throw(plan::deploy(
          std::make_shared<const Subnet>(std::move(on)),
          or_throw(policy::parse_policy("version: 1\ntenants: " + tenants + "\n", "policy.yaml")), {},
          previous))) {}

TenantId Planned::id(const std::string& tenant) const {
  for (const TenantId candidate : policy.tenants.ids()) {
    if (policy.tenants[candidate].name == tenant) return candidate;
  }
  throw std::logic_error("no tenant named " + tenant);
}

PortId Planned::port(const std::string& node) const { return port_of(subnet.fabric, node); }

}  // namespace ibshare::testing
