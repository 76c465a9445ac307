#include "plan/tenant_tree.hpp"

#include <algorithm>

namespace ibshare::plan {

ShareTree::Index TenantTree::whole(TenantId tenant) {
  if (const auto known = whole_.find(tenant); known != whole_.end()) return known->second;
  const policy::Tenant& entry = policy_->tenants[tenant];
  const ShareTree::Index parent = entry.parent ? whole(*entry.parent) : ShareTree::root;
  return whole_[tenant] = shares.add(parent, {entry.weight, guarantees_(tenant)});
}

ShareTree::Index TenantTree::own(TenantId tenant) {
  if (const auto known = own_.find(tenant); known != own_.end()) return known->second;
  return own_[tenant] = shares.add(whole(tenant), {});
}

TenantId outermost(const policy::Policy& policy, TenantId tenant) {
  while (policy.tenants[tenant].parent) tenant = *policy.tenants[tenant].parent;
  return tenant;
}

Gbps cap_of(const policy::Policy& policy, TenantId tenant) {
  const policy::Tenant& entry = policy.tenants[tenant];
  return std::min(entry.max_per_port.value_or(unlimited),
                  entry.parent ? cap_of(policy, *entry.parent) : unlimited);
}

std::optional<Duration> wait_bound_of(const policy::Policy& policy, TenantId tenant) {
  const policy::Tenant& entry = policy.tenants[tenant];
  const auto outer = entry.parent ? wait_bound_of(policy, *entry.parent) : std::nullopt;
  return outer ? std::min(*outer, entry.max_wait.value_or(*outer)) : entry.max_wait;
}

}  // namespace ibshare::plan
