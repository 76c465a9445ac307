#include "fabric/routes.hpp"

#include "fabric/follow_route.hpp"

namespace ibshare {

std::vector<PortId> trace(const Fabric& fabric, const Routes& routes, PortId source, Lid destination) {
  std::vector<PortId> path;
  if (!follow_route(fabric, routes, source, destination, [&](PortId port) { path.push_back(port); }))
    return {};
  return path;
}

}  // namespace ibshare
