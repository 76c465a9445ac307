#include "estimate/sightings.hpp"

#include <algorithm>

#include "fabric/follow_route.hpp"

namespace ibshare::estimate {
namespace {

void record(Sightings::Seen& seen, PortId destination, Sl sl, bool same_log) {
  // The more destinations or SLs a sender has, the longer it takes to see each of them again.
  const double kept = 1 - 0.4 / static_cast<double>(seen.destinations.size() + 1);
  for (auto& entry : seen.destinations) entry.second *= kept;
  seen.destinations[destination] += 1;
  std::erase_if(seen.destinations, [](const auto& entry) { return entry.second < 0.2; });

  // A new SL alone is a job that restarted on it. SLs are in use at once if they take turns or share a log.
  const bool mixed = seen.sls.count() > 1 || (sl != seen.last_sl && (same_log || seen.recent_sls[raw(sl)]));
  seen.recent_sls.set(raw(sl));
  seen.sl_seen_at[raw(sl)] = ++seen.count;
  const int memory = 6 * static_cast<int>(seen.recent_sls.count());
  for (std::size_t other = 0; other < sl_count; ++other) {
    if (seen.count - seen.sl_seen_at[other] > memory) seen.recent_sls.reset(other);
  }
  seen.sls = mixed ? seen.recent_sls : SlSet().set(raw(sl));
  seen.last_sl = sl;
  seen.idle_periods = 0;
}

// An entry from before a reroute, or one that is garbage, names a route that misses the ports that marked.
bool crosses_a_marking_port(const Subnet& subnet, const CongestionLog& log, PortId source, Lid destination) {
  bool crosses = subnet.survey.adaptive;
  follow_route(subnet.fabric, subnet.routes, source, destination, [&](PortId port) {
    crosses |= subnet.fabric[port].node == log.node &&
               (log.marking_ports.empty() || std::ranges::count(log.marking_ports, port) > 0);
  });
  return crosses;
}

}  // namespace

void Sightings::absorb(const Sweep& sweep, const Subnet& subnet, const Readings& readings) {
  const Fabric& fabric = subnet.fabric;
  for (auto& [sender, seen] : seen_) {
    seen.idle_periods = readings.xmit(sender).value_or(0) < idle_gbps ? seen.idle_periods + 1 : 0;
    std::erase_if(seen.destinations, [&](const auto& entry) {
      return readings.fresh(entry.first) && readings.rcv(entry.first) < idle_gbps;
    });
  }
  // One period's grace lets a sender that only the log has shown be read.
  std::erase_if(seen_, [](const auto& entry) { return entry.second.idle_periods > 1; });
  for (const CongestionLog& log : sweep.logs) {
    std::set<PortId> listed;
    for (const CongestionEvent& event : log.events) {
      const auto source = fabric.find_port(event.source);
      const auto destination = fabric.find_port(event.destination);
      if (!source || !destination || source == destination || raw(event.sl) >= sl_count) continue;
      if (!fabric.is_host_port(*source) || !crosses_a_marking_port(subnet, log, *source, event.destination))
        continue;
      record(seen_[*source], *destination, event.sl, !listed.insert(*source).second);
    }
  }
}

void Sightings::carry(const Renumbering& ids) {
  // The SLs and destinations of a tenant that has left a port say nothing of the next.
  std::erase_if(seen_, [&](const auto& entry) {
    const std::optional<PortId> port = ids(entry.first);
    return !port || std::ranges::any_of(ids.before.members.tenants[entry.first], [&](TenantId tenant) {
      return std::ranges::count(ids.after.members.tenants[*port], ids(tenant)) == 0;
    });
  });
  if (ids.before.site == ids.after.site) return;
  ids.carry(seen_);
  for (auto& entry : seen_) ids.carry(entry.second.destinations);
}

const Sightings::Seen* Sightings::of(PortId sender) const {
  const auto found = seen_.find(sender);
  return found == seen_.end() ? nullptr : &found->second;
}

}  // namespace ibshare::estimate
