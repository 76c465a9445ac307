#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::policy {

// Ports in no tenant, SL0 and management traffic. Always present, and named "default".
inline constexpr TenantId default_tenant{0};

// One entry of a tenant's list, as the operator wrote it: hosts, a GUID, a partition or a switch.
struct Member {
  std::string text;
  int line = 0;
  bool operator==(const Member&) const = default;
};

struct Tenant {
  std::string name;  // unique in the policy; a nested tenant's is "parent/child"
  int line = 0;      // 0 for one that was added to a running daemon
  // The tenant whose share this one divides. It comes earlier in the policy.
  std::optional<TenantId> parent;
  std::vector<Member> members;
  std::vector<Member> exclude;  // taken out of `members`
  // The ports outside it that its members exchange traffic with. Besides members' forms, "tenant:NAME".
  std::vector<Member> serves;
  double weight = 1;
  // The guarantee on every link that the tenant may cross, as a fraction of the link or as a rate. 0 is none.
  double min_share = 0;
  Gbps min_gbps = 0;
  Gbps min_per_port = 0;
  std::optional<Gbps> max_per_port;
  std::optional<Gbps> max;           // for all its ports together, those of nested tenants included
  std::optional<Duration> max_wait;  // at each hop's arbiter
  std::optional<Sl> sl;

  [[nodiscard]] bool guaranteed() const { return min_share > 0 || min_gbps > 0 || min_per_port > 0; }
  [[nodiscard]] bool capped() const { return max || max_per_port; }
  [[nodiscard]] const char* cap_key() const { return max ? "max" : "max_per_port"; }  // for messages
};

struct Policy {
  std::string file;  // for messages
  ByTenant<Tenant> tenants{Tenant{.name = "default"}};
  std::bitset<sl_count> reserved_sls;
};

// What a tenant's own list of members matches.
struct Listed {
  std::vector<PortId> ports;
  std::vector<Error> warnings;
  std::vector<PortId> served;  // without those named by tenant, which depend on the rest of the policy
};

// A list of tenants for each port. Most ports have one tenant, and share its list.
class PortTenants {
 public:
  PortTenants() = default;
  PortTenants(std::size_t ports, std::size_t tenants);
  void add(PortId port, TenantId tenant);
  const std::vector<TenantId>& operator[](PortId port) const { return lists_[list_of_[port]]; }
  [[nodiscard]] auto ids() const { return list_of_.ids(); }

 private:
  std::size_t tenants_ = 0;
  std::vector<std::vector<TenantId>> lists_;  // the empty one, one for each tenant alone, and ports' own
  ByPort<std::uint32_t> list_of_;
};

// A policy's members as ports of one fabric. All lists are sorted.
struct Membership {
  ByTenant<std::shared_ptr<const Listed>> listed;
  // A tenant's ports include those of the tenants nested in it. The default tenant has those in no other.
  ByTenant<std::vector<PortId>> ports;
  // The innermost tenants of each host port; at least one. Empty for other ports.
  PortTenants tenants;
  std::vector<Error> warnings;
  // What each tenant serves, less its own ports, and the tenants that serve each port.
  ByTenant<std::vector<PortId>> served;
  PortTenants services;

  // All whose traffic leaves by a host port: its own tenants, then those that serve it.
  [[nodiscard]] std::vector<TenantId> senders(PortId port) const {
    std::vector<TenantId> all = tenants[port];
    all.insert(all.end(), services[port].begin(), services[port].end());
    return all;
  }
};

}  // namespace ibshare::policy
