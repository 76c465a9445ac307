#include "control/watch.hpp"

#include <algorithm>

namespace ibshare::control {

namespace {

// A full link that nothing waits for harms nobody yet, and the collector's rotation will come to every host.
// So the ports that merely may matter soon get a budget, which keeps a sweep well inside its period.
constexpr std::size_t most_suspects = 256;
constexpr std::size_t most_idle_members = 2048;
// Per-SL counters also reveal a wrong SL, but each costs a MAD a period.
constexpr std::size_t sl_counters_for_checking = 128;

// Guaranteed tenants first.
std::vector<TenantId> tenants_at_roots(const Deployment& model, const Contention& contention) {
  std::vector<TenantId> tenants;
  ByTenant<bool> listed(model.policy.tenants.size());
  const auto add = [&](TenantId tenant) {
    if (!listed[tenant]) tenants.push_back(tenant);
    listed[tenant] = true;
  };
  for (const Root& root : contention.roots) {
    for (const plan::Claim& claim : model.plan.links[root.port]->claims) {
      if (claim.guarantee > 0) add(claim.tenant);
    }
  }
  for (const plan::Sender& sender : contention.senders) {
    if (!sender.uses.empty()) add(sender.tenant);
  }
  return tenants;
}

}  // namespace

WatchList choose_watch_list(const Deployment& model, const Readings& readings, const Sightings& sightings,
                            const Contention& contention, std::span<SenderMemory* const> memories,
                            std::span<const PortId> suspects) {
  const Fabric& fabric = model.subnet.fabric;
  WatchList watch;
  for (const TenantId tenant : tenants_at_roots(model, contention)) {
    const std::vector<PortId>& ports = model.members.ports[tenant];
    if (watch.ports.size() + ports.size() > most_idle_members) continue;
    watch.ports.insert(watch.ports.end(), ports.begin(), ports.end());
  }
  // A bundle's ports carry much the same, so a few of them will do.
  const auto sample = [&](PortId bundle) {
    const std::span<const PortId> ports = ports_of(model, bundle);
    for (std::size_t i = 0; i < ports.size(); i += (ports.size() + 7) / 8) watch.ports.push_back(ports[i]);
  };
  const std::size_t most = watch.ports.size() + most_suspects;
  for (std::size_t i = 0; i < suspects.size() && watch.ports.size() < most; ++i) sample(suspects[i]);
  for (const Root& root : contention.roots) sample(root.port);
  for (const auto& [sender, seen] : sightings.all()) {
    watch.ports.push_back(sender);
    for (const auto& entry : seen.destinations) watch.ports.push_back(entry.first);
  }
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    const Flow& flow = contention.flows[index];
    const bool capped = model.plan.tenants[flow.tenant].resting_cap < fabric[flow.port].link.gbps();
    const bool shared = model.members.tenants[flow.port].size() > 1;
    if (capped || shared || contention.grants[index].bottleneck || memories[index]->limited)
      watch.ports.push_back(flow.port);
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
