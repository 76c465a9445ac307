#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabric/port_key.hpp"

namespace ibshare {

// A device's model and firmware, and what one of its ports offers.
struct PortKind {
  bool on_switch = false;
  std::uint32_t vendor_id = 0;
  std::uint16_t device_id = 0;
  std::string firmware;  // empty if the device does not tell

  int lanes_offered = 1;
  int lanes = 1;
  int low_entries = 0;
  int high_entries = 0;
  int cc_table_entries = 0;
  bool sl2vl = false;
  bool optimised_sl2vl = false;
  bool maps_differ = false;       // a switch was seen to hold different SL2VL maps for two inputs
  bool adaptive_routing = false;  // offered, not necessarily on
  bool cc = false;
  bool vendor_cc = false;  // offered, not necessarily on
  bool rate_limiters = false;
  bool counters = false;
  bool extended_counters = false;
  bool wait_counter = false;
  bool extended_wait = false;
  bool all_ports_select = false;
  bool per_sl_counters = false;

  auto operator<=>(const PortKind&) const = default;
};

// What `ibshare probe` finds out about the ports that carry tenants' traffic.
struct Inventory {
  std::map<PortKind, std::vector<PortKey>> groups;  // by inventory_key(), sorted
  bool adaptive = false;                            // packets may take any shortest path
  bool operator==(const Inventory&) const = default;
};

// A host port goes by its port GUID, which every kind of dump has.
inline PortKey inventory_key(const Fabric& fabric, PortId port) {
  return {fabric.node_of(port).is_switch() ? fabric.node_of(port).guid : fabric[port].guid,
          fabric[port].number};
}

// Not so a link to a router or a SHARP aggregation node.
inline bool carries_tenants(const Fabric& fabric, PortId port) {
  const auto counts = [&](PortId end) { return fabric.node_of(end).is_switch() || fabric.is_host_port(end); };
  return fabric[port].linked() && counts(port) && counts(fabric[port].peer);
}

}  // namespace ibshare
