#include "discover/link_speeds.hpp"

#include "mad/subnet_attributes.hpp"

namespace ibshare::discover {

std::optional<Fabric> with_true_speeds(mad::Engine& engine, const Fabric& fabric) {
  std::optional<Fabric> corrected;
  const auto ask_port = [&](PortId port) {
    engine.submit(
        {fabric.lid_of(port), mad::Attribute::port_info, mad::with_extended_speeds | fabric[port].number},
        [&, port](const mad::Reply& reply) {
          const LinkType link = reply.ok() ? mad::decode_link_type(reply.data, true) : fabric[port].link;
          if (link.speed < Speed::fdr) return;
          if (!corrected) corrected = fabric;
          corrected->connect(port, fabric[port].peer, link);
        });
  };
  for (const NodeId node : fabric.switches()) {
    std::vector<PortId> slow;
    for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
      const PortId port = fabric.port(node, number);
      if (fabric[port].linked() && fabric[port].link.speed < Speed::fdr) slow.push_back(port);
    }
    if (slow.empty()) continue;
    engine.submit({fabric.lid_of(fabric[node].port0), mad::Attribute::port_info},
                  [&, slow](const mad::Reply& reply) {
                    if (!reply.ok() || !mad::decode_port_info(reply.data).extended_speeds) return;
                    for (const PortId port : slow) ask_port(port);
                  });
  }
  engine.run();
  return corrected;
}

}  // namespace ibshare::discover
