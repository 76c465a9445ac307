#include "control/watch.hpp"

#include <algorithm>

#include "estimate/attribution.hpp"
#include "estimate/leaves.hpp"

namespace ibshare::control {

namespace {

// A full link that nothing waits for harms nobody yet, and the collector's rotation will come to every host.
// So the ports that merely may matter soon get a budget, which keeps a sweep well inside its period.
constexpr std::size_t most_suspects = 256;
constexpr std::size_t most_idle_members = 2048;
// Per-SL counters cost a MAD a period each. They tell a served port's traffic apart, and reveal a wrong SL.
constexpr std::size_t most_served_senders = 2048;
constexpr std::size_t most_quiet_shared_ports = 256;
constexpr std::size_t sl_counters_for_checking = 128;
constexpr std::size_t strays_kept_of_a_tenant = 16;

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

// Senders take turns, and one that was found on a wrong SL stays.
void check_sls(const Deployment& model, const Readings& readings, std::span<const Flow> flows,
               WatchList& watch) {
  constexpr std::size_t periods_a_turn = 4;  // a counter may need clearing, and then two readings
  const std::size_t turns = (flows.size() + sl_counters_for_checking - 1) / sl_counters_for_checking;
  const std::size_t turn = static_cast<std::size_t>(readings.step()) / periods_a_turn;
  std::map<TenantId, std::size_t> strays;
  std::size_t kept = 0;
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const Flow& flow = flows[index];
    const bool stray = estimate::SlSet(flow.sls).reset(raw(model.plan.tenants[flow.tenant].sl)).any();
    if ((stray && ++strays[flow.tenant] <= strays_kept_of_a_tenant && ++kept <= sl_counters_for_checking) ||
        index % turns == turn % turns)
      watch.by_sl.push_back(flow.port);
  }
}

// All that it takes to tell whose traffic leaves the shared ports.
void watch_shared_ports(const Deployment& model, const Readings& readings, std::span<const Flow> flows,
                        WatchList& watch) {
  std::size_t served = 0;
  std::set<TenantId> services;
  for (const Flow& flow : flows) {
    if (!estimate::is_shared(model, flow.port)) continue;
    if (flow.served) services.insert(flow.tenant);
    if (!watch.by_sl.empty() && watch.by_sl.back() == flow.port) continue;
    if (model.members.tenants[flow.port].size() > 1 || ++served <= most_served_senders)
      watch.by_sl.push_back(flow.port);
  }
  std::size_t quiet = 0;
  for (const PortId port : model.hosts->ports()) {
    const bool paused = readings.xmit(port) < idle_gbps && readings.mean_sent(port) >= idle_gbps;
    if (paused && estimate::is_shared(model, port) && ++quiet <= most_quiet_shared_ports)
      watch.by_sl.push_back(port);
  }
  for (const TenantId tenant : services) {
    const std::vector<PortId>& servers = model.members.ports[tenant];
    if (servers.size() <= most_idle_members)
      watch.ports.insert(watch.ports.end(), servers.begin(), servers.end());
    if (servers.size() > most_suspects) continue;
    const std::vector<PortId> leaves = estimate::leaf_ports_of(model, tenant);
    if (leaves.size() <= most_suspects) watch.ports.insert(watch.ports.end(), leaves.begin(), leaves.end());
  }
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
  }
  watch_shared_ports(model, readings, contention.flows, watch);
  check_sls(model, readings, contention.flows, watch);
  for (const PortId host : readings.blind()) watch.ports.push_back(fabric[host].peer);

  for (std::vector<PortId>* ports : {&watch.ports, &watch.by_sl}) {
    std::ranges::sort(*ports);
    ports->erase(std::unique(ports->begin(), ports->end()), ports->end());
  }
  return watch;
}

}  // namespace ibshare::control
