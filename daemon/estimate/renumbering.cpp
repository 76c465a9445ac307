#include "estimate/renumbering.hpp"

#include "fabric/port_key.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::estimate {

Renumbering::Renumbering(const Deployment& from, const Deployment& to)
    : before(from), after(to), tenants_(plan::namesakes(from.policy, to.policy)) {}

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
