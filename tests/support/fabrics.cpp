#include "tests/support/fabrics.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace ibshare::testing {

NodeId FabricBuilder::add_switch(const std::string& name, std::uint8_t ports) {
  const std::uint64_t serial = fabric.nodes().size() + 1;
  const NodeId node = fabric.add_node(Guid{serial << 8}, NodeType::switch_node, ports, name);
  fabric.set_address(fabric.port(node, 0), Guid{serial << 8}, static_cast<Lid>(serial));
  return node;
}

PortId FabricBuilder::add_host(const std::string& name, NodeId leaf, LinkType link) {
  const std::uint64_t serial = fabric.nodes().size() + 1;
  const NodeId node = fabric.add_node(Guid{serial << 8}, NodeType::adapter, 1, name + " mlx5_0");
  const PortId port = fabric.port(node, 1);
  fabric.set_address(port, Guid{(serial << 8) + 1}, static_cast<Lid>(serial));
  fabric.connect(port, free_port(leaf), link);
  return port;
}

PortId FabricBuilder::link(NodeId a, NodeId b, LinkType link) {
  const PortId port = free_port(a);
  fabric.connect(port, free_port(b), link);
  return port;
}

Subnet FabricBuilder::subnet(int lanes, bool cc) const {
  const PortCapabilities offered{static_cast<std::uint8_t>(lanes), 8, 8, true, cc, 128};
  return {fabric, balanced_shortest_paths(fabric), {}, {Capabilities(fabric.ports().size(), offered)}};
}

PortId FabricBuilder::free_port(NodeId node) const {
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    if (!fabric[fabric.port(node, number)].linked()) return fabric.port(node, number);
  }
  throw std::logic_error("no free port on " + fabric[node].description);
}

Subnet dumbbell(int hosts_per_side, int lanes, bool cc) {
  FabricBuilder builder;
  const NodeId left = builder.add_switch("sw-l");
  const NodeId right = builder.add_switch("sw-r");
  builder.link(left, right);
  for (int i = 1; i <= hosts_per_side; ++i) builder.add_host(fmt::format("l{:02}", i), left);
  for (int i = 1; i <= hosts_per_side; ++i) builder.add_host(fmt::format("r{:02}", i), right);
  return builder.subnet(lanes, cc);
}

PortId port_of(const Fabric& fabric, std::string_view name) {
  for (const NodeId node : fabric.nodes().ids()) {
    if (fabric[node].host_name() == name) return fabric.port(node, 1);
  }
  throw std::logic_error("no node named " + std::string(name));
}

std::filesystem::path source_path(std::string_view relative) {
  return std::filesystem::path(IBSHARE_SOURCE_DIR) / relative;
}

std::filesystem::path real_file(std::string_view relative) {
  return source_path("../shared/real") / relative;
}

}  // namespace ibshare::testing
