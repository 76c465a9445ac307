#pragma once

#include "base/result.hpp"
#include "insight/trees.hpp"

namespace ibshare::insight {

// One transmitting port on a tenant's path.
struct Hop {
  PortId port{};
  std::optional<Gbps> load;              // of all tenants; empty without counters, like the next
  std::optional<estimate::Range> range;  // the tenant's part of it
  bool waiting = false;
  bool contended = false;
};

// Why a tenant gets the rate that it does.
struct Explanation {
  TenantId tenant{};
  PortId from = no_port;  // no_port, like `to`, if the tenant has no two ports to connect
  PortId to = no_port;
  bool path_in_use = false;  // its traffic is believed to take this path
  std::vector<Hop> hops;
  std::vector<std::uint16_t> partitions;  // that both ends are in
  std::optional<Tree> bottleneck;
  Findings findings;  // never empty; the gravest first
};

// An end that is not given is picked: the sender that is held back the most, and its busiest destination.
// With an end given, only links on that path can be the bottleneck. Fails if there is no route.
Result<Explanation> explain(const Status& status, TenantId tenant, std::optional<PortId> from = {},
                            std::optional<PortId> to = {});

}  // namespace ibshare::insight
