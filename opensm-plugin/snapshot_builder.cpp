#include "opensm-plugin/snapshot_builder.hpp"

#include <algorithm>

#include "mad/subnet_attributes.hpp"

namespace ibshare::plugin {
namespace {

NodeType node_type(std::uint8_t code) {
  if (code == 2) return NodeType::switch_node;
  return code == 3 ? NodeType::router : NodeType::adapter;
}

}  // namespace

LinkType link_type(const ibshare_link& link) {
  LinkType type = mad::decode_link_type(link.port_info, link.extended_speeds);
  // In PortInfo, FDR10 passes for QDR.
  if (link.fdr10 && type.speed == Speed::qdr) type.speed = Speed::fdr10;
  return type;
}

void SnapshotBuilder::add(const ibshare_node& node) {
  if (snapshot_.fabric.find_node(Guid{node.guid})) return;
  constexpr std::uint8_t max_ports = no_route - 1;
  snapshot_.fabric.add_node(Guid{node.guid}, node_type(node.type), std::min(node.port_count, max_ports),
                            node.description);
  const std::size_t lids = std::min<std::size_t>(node.route_count, raw(last_unicast_lid) + 1U);
  auto& routes = snapshot_.routes.tables.emplace_back(node.routes, node.routes + lids);
  // Some switches' tables run on past the last LID, with no routes.
  while (!routes.empty() && routes.back() == no_route) routes.pop_back();
}

void SnapshotBuilder::add(const ibshare_port& port) {
  Fabric& fabric = snapshot_.fabric;
  const auto id = find_port(fabric, {Guid{port.node_guid}, port.number});
  if (id == no_port) return;
  fabric.set_address(id, Guid{port.guid}, Lid{port.lid}, port.lmc & 7U);
  if (port.peer_node_guid == 0 || port.number == 0 || port.peer_number == 0) return;
  const auto peer = find_port(fabric, {Guid{port.peer_node_guid}, port.peer_number});
  if (peer == no_port || peer == id) return;

  // Both ends run at one speed, but an end whose newer fields were not read looks slower.
  const LinkType link = link_type(port.link);
  const bool first = !fabric[id].linked() && !fabric[peer].linked();
  if (first || (fabric[id].peer == peer && link.gbps() > fabric[id].link.gbps())) {
    fabric.connect(id, peer, link);
  }
}

void SnapshotBuilder::add_member(std::uint16_t pkey, PortKey name) {
  if (const auto port = find_port(snapshot_.fabric, name); port != no_port)
    snapshot_.partitions[pkey].push_back(port);
}

wire::Snapshot SnapshotBuilder::finish() {
  for (auto& [pkey, ports] : snapshot_.partitions) {
    // A port can be a full and a limited member at once.
    std::ranges::sort(ports);
    ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  }
  return std::move(snapshot_);
}

}  // namespace ibshare::plugin
