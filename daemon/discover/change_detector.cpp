#include <algorithm>

#include "discover/discover.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {

ChangeDetector::ChangeDetector(mad::Engine& engine, const Discovery& known, Guid local_port)
    : engine_(engine), known_(known), local_(find_port_by_guid(known.fabric, local_port)) {}

SubnetChange ChangeDetector::poll(std::size_t mads) {
  if (local_ == no_port) return SubnetChange::topology;
  if (manager_changed()) return SubnetChange::manager;
  const std::size_t ports = known_.fabric.ports().size();
  for (std::size_t cost = 0, left = ports; cost < mads && left > 0; --left) {
    cost += check_port(PortId{next_port_});
    next_port_ = (next_port_ + 1) % ports;
    round_ += next_port_ == 0 ? 1 : 0;
  }
  engine_.run();
  return changed_ ? SubnetChange::topology : SubnetChange::none;
}

// A manager that does not answer is no news: its tables stay until another takes over, and that one answers.
bool ChangeDetector::manager_changed() {
  const auto answer = ask_manager(engine_, known_.fabric, local_);
  if (!answer) return false;
  const bool restarted = activity_ && answer->activity < *activity_;
  activity_ = answer->activity;
  return restarted || answer->manager != known_.manager;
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
