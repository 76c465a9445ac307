#pragma once

#include <bitset>
#include <vector>

#include "estimate/range.hpp"
#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::estimate {

using SlSet = std::bitset<sl_count>;

// One host port's traffic for one tenant: the smallest thing that CC can throttle.
struct Flow {
  struct Destination {
    PortId port{};
    Gbps gbps = 0;
  };
  struct Hop {
    PortId port{};        // a bundle
    double fraction = 1;  // of the flow's rate
    int depth = 0;        // 0 is the sender's own link
  };
  using Key = std::pair<PortId, TenantId>;

  PortId port{};
  TenantId tenant{};
  Gbps gbps = 0;
  SlSet sls;                              // those it was seen to use
  std::vector<Destination> destinations;  // busiest first
  std::vector<Hop> hops;
  bool guessed = false;  // it is spread over several receivers, or nothing tells which of them is its own
  bool served = false;   // the port is not a member, but one that the tenant serves
  std::optional<Range> doubt;  // where counters cannot tell it from the port's other flows

  [[nodiscard]] Key key() const { return {port, tenant}; }
  [[nodiscard]] Range range() const { return doubt.value_or(Range{gbps, gbps}); }
  // Each SL has its own limiter, and their rates add up.
  [[nodiscard]] double limiters() const { return sls.any() ? static_cast<double>(sls.count()) : 1; }
};

}  // namespace ibshare::estimate
