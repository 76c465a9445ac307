#pragma once

#include "lab/runner/traffic.hpp"
#include "plan/deployment.hpp"

// Traffic that is drawn for a policy, where no one has written flows.
namespace ibshare::lab {

// What one port sends to another for one tenant.
struct Stream {
  TenantId tenant{};
  HostPair pair;
  std::uint32_t peers = 1;  // the sender divides its line rate among this many such streams
};

// Streams of one tenant and sender are adjacent.
using Workload = std::vector<Stream>;
std::vector<std::span<const Stream>> by_sender(const Workload& workload);

// Every tenant is busy, among its own ports in a drawn order, or between them and those that it serves. An
// incast goes to the port that is in the most tenants.
Workload draw_workload(const Deployment& deployment, Pattern pattern, std::uint64_t seed);

struct Part {
  Workload streams;
  std::size_t unrouted = 0;   // streams that were left out for lack of a route
  std::size_t contended = 0;  // links on which several tenants together offer more than fits
  bool divided = false;       // `streams` alone make a link contended
  std::vector<PortId> links;  // those whose streams were taken; empty if all were
};

// All of a workload if that comes to at most `budget`, in Gb/s summed over links. Otherwise the streams that
// cross the contended links, each tenant's fullest first, as many as fit and at least one's. Where no link is
// contended, the fullest stand in.
Part contended_part(const Workload& workload, const Fabric& fabric, Ways& ways, Gbps budget);

// What the policy's rule gives each tenant's own streams, were the fabric a perfect fluid.
ByTenant<Gbps> asked_rates(const Workload& workload, const Deployment& deployment, Ways& ways);

}  // namespace ibshare::lab
