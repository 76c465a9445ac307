#include "estimate/renumbering.hpp"

#include <unordered_map>

#include "fabric/port_key.hpp"

namespace ibshare::estimate {

Renumbering::Renumbering(const Deployment& from, const Deployment& to) : before(from), after(to) {
  std::unordered_map<std::string_view, std::optional<TenantId>> by_name;
  for (const TenantId id : after.policy.tenants.ids()) by_name[after.policy.tenants[id].name] = id;
  for (const policy::Tenant& tenant : before.policy.tenants) tenants_.push_back(by_name[tenant.name]);
}

std::optional<PortId> Renumbering::operator()(PortId port) const {
  if (before.site == after.site) return port;
  const PortId found = find_port(after.subnet.fabric, key_of(before.subnet.fabric, port));
  const auto nature = [](const Subnet& subnet, PortId id) {
    return std::tuple(subnet.fabric[id].linked(), subnet.fabric[id].link, subnet.offer(id));
  };
  if (found == no_port || nature(before.subnet, port) != nature(after.subnet, found)) return std::nullopt;
  return found;
}

std::optional<NodeId> Renumbering::operator()(NodeId node) const {
  return after.subnet.fabric.find_node(before.subnet.fabric[node].guid);
}

std::optional<std::pair<PortId, TenantId>> Renumbering::operator()(std::pair<PortId, TenantId> key) const {
  const std::optional<PortId> port = (*this)(key.first);
  return port && tenants_[key.second] ? std::optional(std::pair(*port, *tenants_[key.second])) : std::nullopt;
}

}  // namespace ibshare::estimate
