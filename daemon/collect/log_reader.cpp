#include "collect/log_reader.hpp"

#include <algorithm>
#include <utility>

namespace ibshare::collect {
namespace {

using LogEntry = mad::SwitchLog::Entry;

// A device without a clock logs time 0, and then a repeat cannot be told from a new event.
bool same_event(const LogEntry& a, const LogEntry& b) {
  return a.time != 0 && a.time == b.time && a.event.source == b.event.source &&
         a.event.destination == b.event.destination && a.event.sl == b.event.sl;
}

// Unused entries are zeros, and under libumad2sim the last ones are whatever was in memory.
bool plausible(const Fabric& fabric, const CongestionEvent& event) {
  const auto source = fabric.find_port(event.source);
  const auto destination = fabric.find_port(event.destination);
  return source && destination && source != destination;
}

}  // namespace

std::optional<CongestionLog> LogReader::advance(const Fabric& fabric, NodeId node, mad::SwitchLog log) {
  if (!log.is_switch_log) return std::nullopt;
  const auto before = std::exchange(last_, std::move(log.entries));
  if (!before || (log.event_count == 0 && log.ports.none())) return std::nullopt;
  CongestionLog news{node};
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    const PortId port = fabric.port(node, number);
    if (log.ports[number] && fabric[port].linked()) news.marking_ports.push_back(port);
  }
  for (const LogEntry& entry : *last_) {
    const bool old =
        std::ranges::any_of(*before, [&](const LogEntry& seen) { return same_event(entry, seen); });
    if (!old && plausible(fabric, entry.event)) news.events.push_back(entry.event);
  }
  if (news.marking_ports.empty() && news.events.empty()) return std::nullopt;
  return news;
}

}  // namespace ibshare::collect
