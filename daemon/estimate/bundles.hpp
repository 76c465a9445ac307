#pragma once

#include <span>

#include "estimate/readings.hpp"

namespace ibshare::estimate {

// Adaptive routing fills parallel links alike, so the loop takes each set of them for one link, a *bundle*,
// and names it by its first port. Under static routes every port is a bundle of its own.
inline PortId bundle_of(const Deployment& model, PortId port) {
  return model.paths ? model.paths->parallels(port).front() : port;
}

// The span may point at `bundle` itself.
inline std::span<const PortId> ports_of(const Deployment& model, const PortId& bundle) {
  return model.paths ? model.paths->parallels(bundle) : std::span(&bundle, 1);
}

struct BundleReading {
  Gbps capacity = 0;
  std::optional<Gbps> gbps;     // in the period just ended; ports that were read stand for the rest
  std::optional<bool> waiting;  // for credits, on any port
};

inline BundleReading read_bundle(const Deployment& model, const Readings& readings, PortId bundle) {
  BundleReading out;
  Gbps capacity_read = 0;
  for (const PortId port : ports_of(model, bundle)) {
    const Gbps line = model.subnet.fabric[port].link.gbps();
    out.capacity += line;
    out.waiting = std::max(out.waiting, readings.waiting(port));
    if (!readings.fresh(port)) continue;
    capacity_read += line;
    out.gbps = out.gbps.value_or(0) + *readings.xmit(port);
  }
  if (out.gbps) *out.gbps *= out.capacity / capacity_read;
  return out;
}

}  // namespace ibshare::estimate
