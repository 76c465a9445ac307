#include "wire/messages.hpp"

#include <algorithm>
#include <unordered_map>

namespace ibshare::wire {
namespace {

bool all_ports_of(const Fabric& fabric, const std::vector<PortId>& ports) {
  return std::ranges::all_of(ports, [&](PortId port) { return raw(port) < fabric.ports().size(); });
}

bool is_switch_of(const Fabric& fabric, NodeId node) {
  return raw(node) < fabric.nodes().size() && fabric[node].is_switch();
}

}  // namespace

std::string_view to_string(ManagerState state) {
  switch (state) {
    case ManagerState::master:
      return "master";
    case ManagerState::standby:
      return "standby";
    default:
      return "discovering";
  }
}

const LaneTables* Tables::find(PortKey port) const {
  const auto found = std::ranges::lower_bound(ports, port, {}, &Assignment::port);
  return found != ports.end() && found->port == port ? &lanes[found->lanes] : nullptr;
}

Tables tables_of(const Fabric& fabric, const Settings& settings) {
  Tables tables;
  std::unordered_map<const LaneTables*, std::uint32_t> indexes;
  for (const PortId port : settings.lanes.ids()) {
    const auto& lanes = settings.lanes[port];
    if (!lanes) continue;
    const auto [entry, fresh] = indexes.try_emplace(lanes.get(), tables.lanes.size());
    if (fresh) tables.lanes.push_back(*lanes);
    tables.ports.push_back({key_of(fabric, port), entry->second});
  }
  std::ranges::sort(tables.ports, {}, &Tables::Assignment::port);
  return tables;
}

bool fits(const Sweep& sweep, const Fabric& fabric) {
  const auto sample_fits = [&](const auto& sample) { return raw(sample.port) < fabric.ports().size(); };
  const auto log_fits = [&](const CongestionLog& log) {
    return is_switch_of(fabric, log.node) && all_ports_of(fabric, log.marking_ports);
  };
  return std::ranges::all_of(sweep.ports, sample_fits) && std::ranges::all_of(sweep.totals, sample_fits) &&
         std::ranges::all_of(sweep.logs, log_fits);
}

}  // namespace ibshare::wire
