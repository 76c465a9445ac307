#pragma once

#include <map>
#include <set>
#include <vector>

#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::lab {

// What the devices' management agents offer.
struct Firmware {
  bool cc = true;
  std::set<NodeId> without_cc;
  int cc_table_entries = 128;  // a multiple of 64
  bool per_sl_counters = false;
  bool extended_wait = false;
  bool all_ports_select = true;
  bool optimized_sl2vl = true;
  std::uint64_t m_key = 0;   // if set, an SMP Set without it is dropped
  std::uint64_t cc_key = 0;  // the same for a CC Set

  [[nodiscard]] bool has_cc(NodeId node) const { return cc && !without_cc.contains(node); }
};

// What goes wrong in management. Traffic is not affected.
struct Faults {
  double mad_loss = 0;              // the fraction of requests that are lost, or whose reply is
  std::optional<Duration> latency;  // for each request; a device serves one at a time
  std::map<NodeId, Duration> slow;  // these have a latency of their own
  std::set<NodeId> dead;            // these never answer
  std::set<PortId> stuck;           // PortXmitWait starts at its maximum, until cleared
  std::vector<Duration> clears;     // when another tool clears every counter
};

}  // namespace ibshare::lab
