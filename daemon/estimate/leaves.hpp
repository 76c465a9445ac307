#pragma once

#include "estimate/readings.hpp"

namespace ibshare::estimate {

// The most that a tenant's members can be sending to each other. Servers that both send and receive may be
// talking to each other or to their clients, and only their leaves' counters tell which.
Gbps most_between_members(const Deployment& model, const Readings& readings, TenantId tenant);

// The switch ports that it needs to be fresh.
std::vector<PortId> leaf_ports_of(const Deployment& model, TenantId tenant);

}  // namespace ibshare::estimate
