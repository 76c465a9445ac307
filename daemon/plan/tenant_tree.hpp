#pragma once

#include <functional>
#include <vector>

#include "plan/shares.hpp"
#include "policy/policy.hpp"

namespace ibshare::plan {

// A ShareTree whose inner parts follow a policy's nesting. Tenants enter it on first use.
class TenantTree {
 public:
  using Guarantees = std::function<Gbps(TenantId)>;

  TenantTree(const policy::Policy& policy, Guarantees guarantees)
      : policy_(&policy), guarantees_(std::move(guarantees)) {}

  void reserve(std::size_t tenants) {
    entries_.reserve(tenants);
    shares.reserve(2 * tenants);
  }
  // The whole tenant, nested ones included.
  ShareTree::Index whole(TenantId tenant);
  // The tenant's own senders, which together count as one nested tenant of weight 1.
  ShareTree::Index own(TenantId tenant);

  ShareTree shares;

 private:
  struct Entry {
    TenantId tenant{};
    ShareTree::Index whole = ShareTree::root;
    ShareTree::Index own = ShareTree::root;  // until it is used
  };

  Entry& entry_of(TenantId tenant);

  const policy::Policy* policy_;
  Guarantees guarantees_;
  std::vector<Entry> entries_;  // sorted by tenant
};

// The tenant at the top of this one's nesting.
TenantId outermost(const policy::Policy& policy, TenantId tenant);

// True also if they are the same.
bool is_within(const policy::Policy& policy, TenantId tenant, TenantId outer);

// For each tenant, the one of that name in another policy.
ByTenant<std::optional<TenantId>> namesakes(const policy::Policy& policy, const policy::Policy& other);

// The tightest max_per_port of a tenant and those around it.
Gbps cap_of(const policy::Policy& policy, TenantId tenant);

// The same, or where that is less an even part of their `max`: a cap for each port that needs no feedback.
Gbps even_cap_of(const policy::Policy& policy, const policy::Membership& members, TenantId tenant);

// The tightest max_wait, likewise.
std::optional<Duration> wait_bound_of(const policy::Policy& policy, TenantId tenant);

}  // namespace ibshare::plan
