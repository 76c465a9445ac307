#include "estimate/leaves.hpp"

#include "estimate/sums.hpp"

namespace ibshare::estimate {
namespace {

std::vector<PortId> linked_ports(const Fabric& fabric, NodeId node) {
  std::vector<PortId> ports;
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    if (fabric[fabric.port(node, number)].linked()) ports.push_back(fabric.port(node, number));
  }
  return ports;
}

// What goes from host to host without leaving the switch, at most: all that they send, less what goes up.
// That holds where no route passes through, so with one neighbour, or under spines.
Gbps most_within_leaf(const Fabric& fabric, const Readings& readings, NodeId leaf) {
  Gbps local = 0;
  std::set<NodeId> neighbours;
  for (const PortId port : linked_ports(fabric, leaf)) {
    if (!readings.fresh(port)) return Sums::anything.most;
    const PortId peer = fabric[port].peer;
    if (fabric.node_of(peer).is_switch()) neighbours.insert(fabric[peer].node);
    local += fabric.node_of(peer).is_switch() ? -*readings.xmit(port) : readings.rcv_range(port).most;
  }
  const auto has_hosts = [&](NodeId node) {
    return std::ranges::any_of(linked_ports(fabric, node),
                               [&](PortId port) { return fabric.is_host_port(fabric[port].peer); });
  };
  const bool transit = local < 0 || (neighbours.size() > 1 && std::ranges::any_of(neighbours, has_hosts));
  return transit ? Sums::anything.most : local;
}

}  // namespace

Gbps most_between_members(const Deployment& model, const Readings& readings, TenantId tenant) {
  const std::vector<PortId>& members = model.members.ports[tenant];
  if (model.members.served[tenant].empty()) return members.size() > 1 ? Sums::anything.most : 0;
  const Fabric& fabric = model.subnet.fabric;
  struct Servers {
    int count = 0;
    Gbps sent = 0;
    Gbps received = 0;
  };
  std::map<NodeId, Servers> leaves;
  Gbps sent = 0;
  for (const PortId port : members) {
    Servers& here = leaves[fabric[fabric[port].peer].node];
    ++here.count;
    here.sent += readings.xmit(port).value_or(0);
    here.received += readings.rcv_range(port).most;
    sent += readings.xmit(port).value_or(0);
  }
  Gbps most = 0;
  for (const auto& [leaf, here] : leaves) {
    const Gbps local = here.count > 1 ? std::min(here.sent, most_within_leaf(fabric, readings, leaf)) : 0;
    most += std::min(here.received, local + std::max(sent - here.sent, 0.0));
  }
  return most;
}

std::vector<PortId> leaf_ports_of(const Deployment& model, TenantId tenant) {
  const Fabric& fabric = model.subnet.fabric;
  std::map<NodeId, int> servers;
  std::vector<PortId> ports;
  for (const PortId port : model.members.ports[tenant]) {
    const NodeId leaf = fabric[fabric[port].peer].node;
    if (++servers[leaf] == 2) std::ranges::copy(linked_ports(fabric, leaf), std::back_inserter(ports));
  }
  return ports;
}

}  // namespace ibshare::estimate
