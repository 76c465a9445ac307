#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fabric/routes.hpp"
#include "routing/route_graph.hpp"

namespace ibshare::routing {

// How forwarding tables serve some pairs. Links are directed, and a link's load is the pairs that cross it.
struct RouteScore {
  std::uint64_t pairs = 0;
  std::uint64_t unreachable = 0;  // of those; they count in nothing below
  std::optional<HostPair> first_unreachable;
  std::size_t links_used = 0;
  std::size_t links_total = 0;  // host links included; those of SHARP aggregation nodes not
  std::uint64_t max_link_load = 0;
  std::uint64_t max_trunk_load = 0;  // between two switches, which is all that routing can change
  PortId busiest_trunk = no_port;
  double mean_length = 0;  // in links
  std::size_t max_length = 0;

  [[nodiscard]] double efficiency() const {
    return links_total == 0 ? 0 : static_cast<double>(links_used) / static_cast<double>(links_total);
  }
};

RouteScore score_pairs(const Fabric& fabric, const Routes& routes, std::span<const HostPair> pairs);
// Every one of the ports to every other, in time that grows with ports times leaves.
RouteScore score_all_pairs(const Fabric& fabric, const Routes& routes, std::span<const PortId> ports);

}  // namespace ibshare::routing
