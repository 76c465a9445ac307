#include "plan/tenant_tree.hpp"

#include <algorithm>
#include <unordered_map>

namespace ibshare::plan {

TenantTree::Entry& TenantTree::entry_of(TenantId tenant) {
  const auto place = [&] { return std::ranges::lower_bound(entries_, tenant, {}, &Entry::tenant); };
  if (const auto known = place(); known != entries_.end() && known->tenant == tenant) return *known;
  const policy::Tenant& about = policy_->tenants[tenant];
  const ShareTree::Index parent = about.parent ? whole(*about.parent) : ShareTree::root;
  return *entries_.insert(place(), {tenant, shares.add(parent, {about.weight, guarantees_(tenant)})});
}

ShareTree::Index TenantTree::whole(TenantId tenant) { return entry_of(tenant).whole; }

ShareTree::Index TenantTree::own(TenantId tenant) {
  Entry& entry = entry_of(tenant);
  if (entry.own == ShareTree::root) entry.own = shares.add(entry.whole, {});
  return entry.own;
}

TenantId outermost(const policy::Policy& policy, TenantId tenant) {
  while (policy.tenants[tenant].parent) tenant = *policy.tenants[tenant].parent;
  return tenant;
}

bool is_within(const policy::Policy& policy, TenantId tenant, TenantId outer) {
  const std::optional<TenantId> parent = policy.tenants[tenant].parent;
  return tenant == outer || (parent && is_within(policy, *parent, outer));
}

ByTenant<std::optional<TenantId>> namesakes(const policy::Policy& policy, const policy::Policy& other) {
  std::unordered_map<std::string_view, std::optional<TenantId>> moved;
  ByTenant<std::optional<TenantId>> found(policy.tenants.size());
  for (const TenantId id : other.tenants.ids()) {
    const std::string& name = other.tenants[id].name;
    (raw(id) < found.size() && policy.tenants[id].name == name ? found[id] : moved[name]) = id;
  }
  for (const TenantId id : found.ids()) {
    if (!found[id]) found[id] = moved[policy.tenants[id].name];
  }
  return found;
}

Gbps cap_of(const policy::Policy& policy, TenantId tenant) {
  const policy::Tenant& entry = policy.tenants[tenant];
  return std::min(entry.max_per_port.value_or(unlimited),
                  entry.parent ? cap_of(policy, *entry.parent) : unlimited);
}

Gbps even_cap_of(const policy::Policy& policy, const policy::Membership& members, TenantId tenant) {
  const policy::Tenant& entry = policy.tenants[tenant];
  const auto ports = static_cast<double>(std::max<std::size_t>(members.ports[tenant].size(), 1));
  return std::min({entry.max_per_port.value_or(unlimited), entry.max.value_or(unlimited) / ports,
                   entry.parent ? even_cap_of(policy, members, *entry.parent) : unlimited});
}

std::optional<Duration> wait_bound_of(const policy::Policy& policy, TenantId tenant) {
  const policy::Tenant& entry = policy.tenants[tenant];
  const auto outer = entry.parent ? wait_bound_of(policy, *entry.parent) : std::nullopt;
  return outer ? std::min(*outer, entry.max_wait.value_or(*outer)) : entry.max_wait;
}

}  // namespace ibshare::plan
