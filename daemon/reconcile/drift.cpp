#include "reconcile/drift.hpp"

#include <algorithm>

namespace ibshare::reconcile {
namespace {

std::vector<PortKey> peers_of(const Fabric& fabric, Guid guid) {
  std::vector<PortKey> peers;
  const auto node = fabric.find_node(guid);
  for (unsigned number = 1; node && number <= fabric[*node].port_count; ++number) {
    peers.push_back(peer_key(fabric, fabric.port(*node, number)));
  }
  return peers;
}

}  // namespace

void Suspects::add(const Fabric& fabric, const std::vector<PortId>& ports, TimePoint now) {
  // OpenSM's heavy sweep takes under a millisecond a port.
  const Duration sweep = std::chrono::seconds(3) + std::chrono::milliseconds(fabric.ports().size());
  for (const PortId port : ports) {
    const Guid hub = (fabric.node_of(port).is_switch() ? key_of(fabric, port) : peer_key(fabric, port)).node;
    suspects_.push_back({key_of(fabric, port), hub, fabric.name(port), now + sweep});
  }
}

void Suspects::excuse(const std::set<Guid>& nodes) {
  std::erase_if(suspects_, [&](const Suspect& suspect) { return nodes.contains(suspect.port.node); });
}

void Suspects::excuse_relinked(const Fabric& before, const Fabric& after) {
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    return peers_of(before, suspect.hub) != peers_of(after, suspect.hub);
  });
}

std::vector<std::string> Suspects::convict(TimePoint now) {
  std::vector<std::string> names;
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    if (suspect.until <= now) names.push_back(suspect.name);
    return suspect.until <= now;
  });
  return names;
}

}  // namespace ibshare::reconcile
