#include <algorithm>

#include "plan/deployment.hpp"

namespace ibshare::plan {

std::vector<PathRule> path_rules(const Deployment& deployment) {
  const auto& tenants = deployment.policy.tenants;
  const policy::Membership& members = deployment.members;
  const auto guids = [&](const std::vector<PortId>& ports) {
    std::vector<Guid> all;
    all.reserve(ports.size());
    for (const PortId port : ports) all.push_back(deployment.subnet.fabric[port].guid);
    return all;
  };
  std::vector<TenantId> order;
  for (const TenantId id : tenants.ids()) {
    if (id != policy::default_tenant && deployment.plan.tenants[id].sends) order.push_back(id);
  }
  // A nested tenant's ports are also its parent's, and servers are often listed by other tenants too.
  std::ranges::stable_sort(order, std::greater(), [&](TenantId id) {
    return std::pair(std::ranges::count(tenants[id].name, '/'), !members.served[id].empty());
  });
  std::vector<PathRule> rules;
  for (const TenantId id : order) {
    if (members.served[id].empty()) continue;
    rules.push_back({tenants[id].name, deployment.plan.tenants[id].sl, guids(members.ports[id]),
                     guids(members.served[id])});
  }
  for (const TenantId id : order) {
    rules.push_back({tenants[id].name, deployment.plan.tenants[id].sl, guids(members.ports[id])});
    for (const policy::Member& member : tenants[id].members) {
      const auto selector = policy::parse_selector(member.text);
      if (const auto* partition = selector ? std::get_if<policy::PartitionSelector>(&*selector) : nullptr)
        rules.back().pkeys.push_back(partition->pkey);
    }
  }
  return rules;
}

}  // namespace ibshare::plan
