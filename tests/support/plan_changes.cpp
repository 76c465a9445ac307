#include "tests/support/plan_changes.hpp"

#include <set>

namespace ibshare::testing {

std::vector<PortId> changed_ports(const Settings& a, const Settings& b) {
  std::vector<PortId> ports;
  for (const PortId port : a.lanes.ids()) {
    if (a.lanes[port] != b.lanes[port] || a.adapters[port] != b.adapters[port]) ports.push_back(port);
  }
  return ports;
}

std::vector<PortId> off_routes(std::vector<PortId> ports, const Subnet& subnet,
                               const std::vector<PortId>& members) {
  std::set<PortId> on_routes(members.begin(), members.end());
  for (const PortId from : members) {
    for (const PortId to : members) {
      if (from == to) continue;
      for (const PortId hop : trace(subnet.fabric, subnet.routes, from, subnet.fabric[to].lid))
        on_routes.insert(hop);
    }
  }
  std::erase_if(ports, [&](PortId port) { return on_routes.contains(port); });
  return ports;
}

}  // namespace ibshare::testing
