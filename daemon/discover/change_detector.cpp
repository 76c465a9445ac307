#include <algorithm>

#include "discover/discover.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {

bool ChangeDetector::poll(std::size_t mads) {
  const std::size_t ports = known_.fabric.ports().size();
  std::size_t cost = 0;
  std::size_t left = ports;
  engine_.run({[&] {
    if (changed_ || cost >= mads || left-- == 0) return false;
    cost += check_port(PortId{next_port_});
    next_port_ = (next_port_ + 1) % ports;
    round_ += next_port_ == 0 ? 1 : 0;
    return true;
  }});
  return changed_;
}

bool ChangeDetector::addresses_moved() {
  bool moved = false;
  for (const Port& port : known_.fabric.ports()) {
    if (!is_unicast(port.lid)) continue;
    engine_.submit({port.lid, mad::Attribute::node_info}, [&](const mad::Reply& reply) {
      moved |= reply.ok() && mad::decode_port_guid(reply.data) != port.guid;
    });
  }
  engine_.run();
  return moved;
}

// Every link has a switch at one end or both, so asking the switches finds links that came or went.
std::size_t ChangeDetector::check_port(PortId port) {
  const Fabric& fabric = known_.fabric;
  if (!fabric.node_of(port).is_switch()) {
    if (!fabric[port].linked()) return 0;
    check_partitions(port);
    return 1;
  }
  if (fabric[port].number == 0) {
    check_routes(fabric[port].node);
    return 1;
  }
  engine_.submit({fabric.lid_of(port), mad::Attribute::port_info, fabric[port].number},
                 [this, linked = fabric[port].linked()](const mad::Reply& reply) {
                   if (reply.ok() && mad::decode_port_info(reply.data).active != linked) changed_ = true;
                 });
  return 1;
}

// One block a round, and a different one on each switch: a reroute changes many.
void ChangeDetector::check_routes(NodeId node) {
  const std::vector<std::uint8_t>& table = known_.routes.tables[node];
  if (table.empty()) return;
  const std::size_t blocks = (table.size() + mad::lids_per_block - 1) / mad::lids_per_block;
  const auto block = static_cast<std::uint32_t>((round_ + raw(node)) % blocks);
  const mad::Data rest = mad::Data(table).subspan(block * mad::lids_per_block);
  const mad::Data part = rest.first(std::min<std::size_t>(rest.size(), mad::lids_per_block));
  engine_.submit({known_.fabric.lid_of(known_.fabric[node].port0), mad::Attribute::forwarding_table, block},
                 [this, part](const mad::Reply& reply) {
                   if (reply.ok() && !std::ranges::equal(part, reply.data.first(part.size())))
                     changed_ = true;
                 });
}

// Only the first block, which managers fill first.
void ChangeDetector::check_partitions(PortId port) {
  engine_.submit({known_.fabric.lid_of(port), mad::Attribute::pkey_table},
                 [this, port](const mad::Reply& reply) {
                   if (reply.ok() && mad::decode_pkeys(reply.data) != known_.first_pkeys[port])
                     changed_ = true;
                 });
}

}  // namespace ibshare::discover
