#pragma once

#include "fabric/routes.hpp"

namespace ibshare {

// The entries of balanced_shortest_paths() that lie on a route from one host port to another, which are all
// that tenants can use. The others are no_route.
Routes balanced_paths_between_hosts(const Fabric& fabric);

}  // namespace ibshare
