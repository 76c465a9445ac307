#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "fabric/routes.hpp"
#include "fabric/settings.hpp"
#include "fabric/topology.hpp"

namespace ibshare {

// What a port was found to offer. The defaults describe one that offers nothing or did not answer.
struct PortCapabilities {
  std::uint8_t lanes = 1;        // data lanes in operation
  std::uint8_t low_entries = 0;  // arbitration table sizes; 0 where the table cannot be used
  std::uint8_t high_entries = 0;
  bool sl2vl = false;
  // A switch port can mark packets; an adapter port can throttle itself.
  bool cc = false;
  std::uint16_t cc_table_entries = 0;  // adapters only
  bool by_input = false;               // a switch port may be given another SL2VL map for each input
  bool cc_rejected = false;            // it answers about CC, but has not kept a Set; `cc` is then false
  bool rate_limits = false;            // an adapter port has a limiter for each SL, and we may use it

  [[nodiscard]] bool has_lanes() const { return lanes > 1 && low_entries > 1 && sl2vl; }
  bool operator==(const PortCapabilities&) const = default;
};

using Capabilities = ByPort<PortCapabilities>;

// The subnet manager's own tables, by whether the port is a switch's and by its number of lanes.
using SiteTables = std::map<std::pair<bool, std::uint8_t>, LaneTables>;

// What a fabric's devices were found to offer.
struct Survey {
  Capabilities capabilities;
  ByNode<bool> optimised_sl2vl;    // one MAD programs a switch port for every input port
  std::vector<PortId> unanswered;  // their capabilities may be too low; probe again later
  std::vector<Lid> managers;       // ports that run a subnet manager, master or not
  bool doubtful = false;  // some were silent about CC and are taken to have none; probe again now and then
  // Devices that a write has shown to do less than they offer, each by the port with its LID.
  std::vector<PortId> one_map;
  std::vector<PortId> cc_rejected;
  bool adaptive = false;  // packets may take any shortest path
  std::vector<PortId> limits_rejected;
  std::vector<PortId> limits_overwritten;  // by another writer, to whom every port's limiters are then left
  SiteTables site_tables;
  bool operator==(const Survey&) const = default;
};

// The end ports of each partition, by P_Key without the membership bit.
using Partitions = std::map<std::uint16_t, std::vector<PortId>>;

// Everything about a subnet that planning needs.
struct Subnet {
  Fabric fabric;
  Routes routes;
  Partitions partitions;
  Survey survey;
  std::bitset<sl_count> site_sls;  // the manager's own, and those that its partitions and rules give out

  [[nodiscard]] const PortCapabilities& offer(PortId port) const { return survey.capabilities[port]; }
};

}  // namespace ibshare
