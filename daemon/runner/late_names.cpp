#include "runner/late_names.hpp"

#include <algorithm>

#include "mad/subnet_attributes.hpp"

namespace ibshare::runner {

Named read_late_names(mad::Engine& engine, const Deployment& deployment, const formats::NodeNames& names,
                      std::size_t& next) {
  constexpr std::size_t most = 256;
  const Fabric& fabric = deployment.subnet.fabric;
  const std::vector<PortId>& hosts = deployment.members.ports[policy::default_tenant];
  std::map<PortId, std::string> differing;
  for (std::size_t left = std::min(most, hosts.size()); left > 0; --left) {
    const PortId host = hosts[next++ % hosts.size()];
    engine.submit({fabric.lid_of(host), mad::Attribute::node_description},
                  [&, host](const mad::Reply& reply) {
                    const std::string text = reply.ok() ? mad::decode_description(reply.data) : "";
                    if (!text.empty() && text != fabric.node_of(host).description) differing[host] = text;
                  });
  }
  engine.run({.patience = std::chrono::milliseconds(200)});
  if (differing.empty()) return {};

  // The others keep the names that they have, which may be from OpenSM's node name map.
  Fabric renamed = fabric;
  for (const auto& [host, text] : differing) renamed.describe(fabric[host].node, text);
  const auto members =
      policy::match_members(deployment.policy, renamed, deployment.subnet.partitions, {names});
  Named named;
  for (const auto& [host, text] : differing) {
    if (!std::ranges::binary_search(members.ports[policy::default_tenant], host))
      named.changes.push_back({fabric.node_of(host).guid, fabric.node_of(host).description, text});
  }
  return named;
}

}  // namespace ibshare::runner
