#pragma once

#include "fabric/settings.hpp"

namespace ibshare::control {

// What the actuators want in place of the plan's settings. Its size follows the contention, not the fabric.
struct Adjustments {
  std::vector<std::pair<PortId, std::shared_ptr<const LaneTables>>> lanes;
  std::vector<std::pair<PortId, std::shared_ptr<const AdapterCc>>> adapters;
  std::vector<std::pair<NodeId, std::shared_ptr<const SwitchCc>>> switches;
  std::vector<std::pair<PortId, std::shared_ptr<const RateLimits>>> limits;

  [[nodiscard]] Settings over(Settings settings) const {
    for (const auto& [port, tables] : lanes) settings.lanes[port] = tables;
    for (const auto& [port, cc] : adapters) settings.adapters[port] = cc;
    for (const auto& [node, cc] : switches) settings.switches[node] = cc;
    for (const auto& [port, rates] : limits) settings.limits[port] = rates;
    return settings;
  }
  bool operator==(const Adjustments&) const = default;
};

}  // namespace ibshare::control
