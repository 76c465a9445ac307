#pragma once

#include <cstdint>

#include "fabric/topology.hpp"

namespace ibshare {

// Names a port across topology changes and restarts.
struct PortKey {
  Guid node{};
  std::uint8_t number = 0;
  auto operator<=>(const PortKey&) const = default;
};

inline PortKey key_of(const Fabric& fabric, PortId port) {
  return {fabric.node_of(port).guid, fabric[port].number};
}

// no_port if the fabric lacks it.
inline PortId find_port(const Fabric& fabric, PortKey key) {
  const auto node = fabric.find_node(key.node);
  return node && key.number <= fabric[*node].port_count ? fabric.port(*node, key.number) : no_port;
}

// What a port is plugged into; all zeros without a link.
inline PortKey peer_key(const Fabric& fabric, PortId port) {
  return fabric[port].linked() ? key_of(fabric, fabric[port].peer) : PortKey{};
}

// Moves per-port records, each with a member `key`, to their places in another fabric. New ports get new
// ones.
template <class Record>
ByPort<Record> carry_over(ByPort<Record> records, const Fabric& fabric) {
  ByPort<Record> moved(fabric.ports().size());
  for (Record& record : records) {
    if (const PortId port = find_port(fabric, record.key); port != no_port) moved[port] = std::move(record);
  }
  for (const PortId port : moved.ids()) moved[port].key = key_of(fabric, port);
  return moved;
}

}  // namespace ibshare
