#include "formats/topology_builder.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ibshare::formats {

std::optional<std::uint8_t> take_port_number(Scanner& scanner, int base) {
  const auto number = scanner.number(base);
  if (!number || *number < 1 || *number > 254) return std::nullopt;
  return static_cast<std::uint8_t>(*number);
}

std::optional<NodeType> take_node_type(Scanner& scanner) {
  if (scanner.take("Switch") || scanner.take("SW")) return NodeType::switch_node;
  if (scanner.take("Ca") || scanner.take("Hca")) return NodeType::adapter;
  if (scanner.take("Router") || scanner.take("Rt")) return NodeType::router;
  return std::nullopt;
}

tl::unexpected<Error> TopologyBuilder::damaged(int line, std::string what) const {
  return fail({file_, line}, std::move(what), fmt::format("the dump is cut short or edited, so {}", again_));
}

Result<> TopologyBuilder::add(const NodeRecord& node) {
  const auto [known, fresh] = by_guid_.emplace(node.guid, static_cast<NodeId>(nodes_.size()));
  if (!fresh) {
    return fail(
        {file_, node.line},
        fmt::format("node {} is already listed on line {}", to_string(node.guid), nodes_[known->second].line),
        "keep one dump in a file");
  }
  nodes_.push_back(node);
  return count_ports(node.port_count + 1U, node.line);
}

Result<> TopologyBuilder::mention(const NodeRecord& node) {
  const auto found = by_guid_.find(node.guid);
  if (found == by_guid_.end()) return add(node);
  NodeRecord& known = nodes_[found->second];
  if (!node.description.empty()) known.description = node.description;
  const std::uint8_t before = std::exchange(known.port_count, std::max(node.port_count, known.port_count));
  return count_ports(known.port_count - before, node.line);
}

Result<> TopologyBuilder::add(const CableEnd& end) {
  const std::uint8_t ports = nodes_[by_guid_.at(end.node)].port_count;
  if (end.number > ports)
    return damaged(end.line, fmt::format("port {} is listed for a node with {} ports", end.number, ports));
  ends_.push_back(end);
  return {};
}

Result<> TopologyBuilder::count_ports(std::size_t more, int line) {
  ports_ += more;
  if (ports_ <= max_topology_ports) return {};
  return fail({file_, line}, fmt::format("more than the limit of {} ports", max_topology_ports),
              "keep one subnet in a file");
}

Result<Dump> TopologyBuilder::build() const {
  if (nodes_.empty()) {
    return fail({file_}, "no switch or adapter is listed",
                "give the output of ibnetdiscover or iblinkinfo, opensm-subnet.lst or ibdiagnet2.db_csv");
  }
  Dump dump;
  Fabric& fabric = dump.fabric;
  for (const NodeRecord& record : nodes_) {
    const NodeId id =
        fabric.add_node(record.guid, record.type, record.port_count, std::string(record.description));
    const Address& address = record.address;
    if (fabric[id].is_switch()) fabric.set_address(fabric[id].port0, address.guid, address.lid, address.lmc);
  }
  dump.ports.resize(fabric.ports().size());
  ByPort<const CableEnd*> listed(fabric.ports().size());
  ByNode<bool> has_cable(fabric.nodes().size());
  for (const CableEnd& end : ends_) {
    const PortId port = fabric.port(by_guid_.at(end.node), end.number);
    if (listed[port] != nullptr) {
      return fail({file_, end.line},
                  fmt::format("{} is already listed on line {}", fabric.name(port), listed[port]->line),
                  "keep one dump in a file");
    }
    listed[port] = &end;
    has_cable[fabric[port].node] = true;
    dump.ports[port] = end.facts;
  }
  for (const CableEnd& end : ends_) IBSHARE_CHECK(connect(fabric, end, listed));
  for (const NodeId id : nodes_.ids()) {
    if (has_cable[id]) continue;
    return damaged(nodes_[id].line, fmt::format("no cable is listed for node {} {}",
                                                to_string(nodes_[id].guid), quote(nodes_[id].description)));
  }
  return dump;
}

Result<> TopologyBuilder::connect(Fabric& fabric, const CableEnd& end,
                                  const ByPort<const CableEnd*>& listed) const {
  const PortId port = fabric.port(by_guid_.at(end.node), end.number);
  const auto broken = [&](std::string_view why) {
    return damaged(end.line, fmt::format("{} is cabled to port {} of {}, {}", fabric.name(port),
                                         end.peer_number, to_string(end.peer), why));
  };
  const auto peer_node = fabric.find_node(end.peer);
  if (!peer_node) return broken("which the file never describes");
  const CableEnd* other = end.peer_number <= fabric[*peer_node].port_count
                              ? listed[fabric.port(*peer_node, end.peer_number)]
                              : nullptr;
  if (other == nullptr || other == &end) return broken("which does not list that cable");
  if (other->peer != end.node || other->peer_number != end.number)
    return broken(fmt::format("which line {} cables elsewhere", other->line));
  // Only some devices can tell FDR10 from QDR, so the ends may disagree. Promise no more than the slower.
  std::optional<LinkType> link = end.link ? end.link : other->link;
  if (other->link && other->link->gbps() < link->gbps()) link = other->link;
  if (!link) {
    return fail(
        {file_, end.line}, fmt::format("the cable at {} has no known width and speed", fabric.name(port)),
        "write them as the file does for other cables; the speeds are SDR, DDR, QDR, FDR10, FDR, EDR, "
        "HDR, NDR and XDR");
  }
  fabric.connect(port, fabric.port(*peer_node, end.peer_number), *link);
  if (!fabric.node_of(port).is_switch())
    fabric.set_address(port, end.address.guid, end.address.lid, end.address.lmc);
  return {};
}

}  // namespace ibshare::formats
