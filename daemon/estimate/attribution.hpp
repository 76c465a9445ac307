#pragma once

#include "estimate/sightings.hpp"

namespace ibshare::estimate {

// A port that is in several tenants, or that a tenant serves.
inline bool is_shared(const Deployment& model, PortId port) {
  return model.members.tenants[port].size() + model.members.services[port].size() > 1;
}

struct Attribution {
  std::vector<Flow> flows;  // without destinations, sorted by Flow::key()
  ByTenant<Range> totals;   // with the tenants nested in each
};

// Divides what each host port sends among its tenants. On a shared port the SL tells them apart, where the
// adapter counts by SL, and otherwise what their ports receive does, as far as it can.
Attribution attribute(const Deployment& model, const Readings& readings, const Sightings& sightings);

}  // namespace ibshare::estimate
