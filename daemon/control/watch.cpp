#include "control/watch.hpp"

#include <algorithm>

namespace ibshare::control {

WatchList choose_watch_list(const Model& model, const Readings& readings, const Sightings& sightings,
                            const Contention& contention, std::span<const PortId> suspects) {
  // Per-SL counters also reveal a wrong SL, but each costs a MAD a period.
  constexpr std::size_t sl_counters_for_checking = 128;
  const Fabric& fabric = model.subnet.fabric;
  WatchList watch{.ports{suspects.begin(), suspects.end()}};
  ByTenant<bool> involved(model.policy.tenants.size());
  for (std::size_t root = 0; root < contention.roots.size(); ++root) {
    const PortId port = contention.roots[root].port;
    watch.ports.push_back(port);
    for (const Contention::User user : contention.users[root])
      involved[contention.flows[user.flow].tenant] = true;
    for (const plan::Claim& claim : model.plan.links[port]->claims) {
      if (claim.guarantee > 0) involved[claim.tenant] = true;
    }
  }
  for (const auto& [sender, seen] : sightings.all()) {
    if (readings.fresh(sender)) continue;
    for (const TenantId tenant : model.members.tenants[sender]) involved[tenant] = true;
  }
  for (const TenantId tenant : involved.ids()) {
    const std::vector<PortId>& ports = model.members.ports[tenant];
    if (involved[tenant]) watch.ports.insert(watch.ports.end(), ports.begin(), ports.end());
  }
  for (const Flow& flow : contention.flows) {
    const bool capped = model.plan.tenants[flow.tenant].cap < fabric[flow.port].link.gbps();
    const bool shared = model.members.tenants[flow.port].size() > 1;
    if (capped || shared) watch.ports.push_back(flow.port);
    if (shared || watch.by_sl.size() < sl_counters_for_checking) watch.by_sl.push_back(flow.port);
  }
  for (const PortId host : readings.blind()) watch.ports.push_back(fabric[host].peer);

  for (std::vector<PortId>* ports : {&watch.ports, &watch.by_sl}) {
    std::ranges::sort(*ports);
    ports->erase(std::unique(ports->begin(), ports->end()), ports->end());
  }
  return watch;
}

}  // namespace ibshare::control
