#pragma once

#include <optional>
#include <vector>

#include "estimate/range.hpp"
#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare::control {

// One host port's traffic for one tenant, as far as counters, logs and routes reveal it.
struct SenderReport {
  PortId port{};
  TenantId tenant{};
  Gbps gbps = 0;               // the likeliest, as in TenantOnLink; show it only if `range` is narrow
  std::optional<Gbps> target;  // its fair rate, where it meets a contended link
  bool wants_more = false;
  std::vector<PortId> destinations;  // busiest first
  std::vector<Sl> sls;               // those it was seen to use; empty if none was seen
  estimate::Range range;
  std::vector<float> parts;  // of its rate, by destination; empty with only one
  bool served = false;       // the port is not a member, but one that the tenant serves
};

struct TenantOnLink {
  TenantId tenant{};
  Gbps gbps = 0;
  Gbps target = 0;
  Gbps guarantee = 0;
  bool wants_more = false;
  bool surely_wants_more = false;  // a port with several flows does not say which of them waits
  estimate::Range range;
};

// A contended link, and the congestion tree that grows from it.
struct RootReport {
  PortId port{};
  Gbps gbps = 0;
  bool slow_receiver = false;  // the host behind it takes less than the link could carry
  std::vector<TenantOnLink> tenants;
  std::vector<PortId> branches;   // upstream ports that wait for credits on the way to it
  std::vector<TenantId> victims;  // tenants with traffic that crosses a branch but not the root
  bool bursty = false;            // a tenant's mean rate there does not show what it got while it sent
};

struct TenantReport {
  // What its ports send, and those that it serves to it. Empty until any of its ports has been read.
  std::optional<estimate::Range> range;
  std::optional<Gbps> gbps;  // the same, and also empty if the range is too wide for one figure
  bool sl_unseen = false;    // it sends, and nothing shows on which SL
  // For a guaranteed tenant: what it has been exchanging with ports that it neither has nor serves, at least.
  std::optional<Gbps> outside;
  std::optional<Sl> wrong_sl;  // an SL not its own on which it was seen sending
  // A link where it has wanted more and stayed under its guarantee for several periods.
  std::optional<PortId> guarantee_broken_at;
};

struct LinkLoad {
  PortId port{};
  Gbps gbps = 0;
  bool waiting = false;
};

// A port's counters did not show the rate that its limiter was given.
struct LimiterFault {
  PortId port{};
  Gbps limit = 0;
  Gbps measured = 0;
};

// What the controller believes after its latest step.
struct Report {
  ByTenant<TenantReport> tenants;
  std::vector<SenderReport> senders;
  std::vector<RootReport> roots;
  std::vector<LinkLoad> loads;                // every link known or estimated to carry traffic
  std::vector<PortId> stuck_ports;            // a counter stands at its maximum
  std::vector<PortId> silent_ports;           // did not answer when last read
  std::size_t limited_ports = 0;              // those whose rate limiters are in use
  std::optional<LimiterFault> limiter_fault;  // why none is
};

}  // namespace ibshare::control
