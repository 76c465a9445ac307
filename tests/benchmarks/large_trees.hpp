#pragma once

#include <fmt/core.h>

#include <map>

#include "fabric/subnet.hpp"
#include "policy/reader.hpp"
#include "routing/fat_tree.hpp"

namespace ibshare {

inline const Subnet& tree_of(std::int64_t hosts) {
  static std::map<std::int64_t, Subnet> trees;
  const auto [tree, fresh] = trees.try_emplace(hosts);
  Subnet& subnet = tree->second;
  if (!fresh) return subnet;
  const std::map<std::int64_t, routing::FatTreeShape> shapes{
      {648, {2, 36}}, {3456, {3, 24}}, {11664, {3, 36}}};
  subnet.fabric = routing::fat_tree(shapes.at(hosts)).value();
  subnet.routes = balanced_shortest_paths(subnet.fabric);
  subnet.survey.capabilities.assign(subnet.fabric.ports().size(), {4, 8, 8, true, true, 128, true});
  return subnet;
}

// 1,000 tenants for 11,664 hosts. Each is scattered over the whole tree, so that links see many different
// sets of tenants, and every tenth has a guarantee.
inline policy::Policy scattered_tenants(const Fabric& fabric) {
  const std::vector<PortId> hosts = fabric.host_ports();
  const std::size_t tenants = hosts.size() * 1000 / 11664;
  std::string text = "version: 1\ntenants:\n";
  for (std::size_t tenant = 0; tenant < tenants; ++tenant) {
    text += fmt::format("  t{}:\n    weight: {}\n", tenant, 1 + tenant % 8);
    if (tenant % 10 == 0) text += "    min_per_port: 0.1 Gb/s\n";
    text += "    members:\n";
    for (std::size_t i = tenant; i < hosts.size(); i += tenants) {
      text += fmt::format("      - {}\n", fabric.node_of(hosts[i]).host_name());
    }
  }
  return policy::parse_policy(text, "benchmark").value();
}

}  // namespace ibshare
