#include "tests/acceptance/score.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "lab/runner/traffic.hpp"
#include "tests/acceptance/random_scenario.hpp"
#include "tests/support/ideal_rates.hpp"

namespace ibshare::testing {
namespace {

struct Rates {
  Gbps ideal = 0;
  Gbps measured = 0;
};

// Links are indexed by PortId.
plan::Sender true_sender(const lab::Scenario& scenario, lab::Ways& ways, const lab::FlowGroup& group) {
  const Fabric& fabric = scenario.fabric;
  const double each = 1.0 / static_cast<double>(group.pairs.size());
  std::map<PortId, double> fractions;
  for (const lab::HostPair& pair : group.pairs) {
    for (const auto [link, fraction] : ways.between(pair)) fractions[link] += each * fraction;
  }
  plan::Sender sender{*scenario.find_tenant(group.tenant),
                      group.stop ? 0 : fabric[group.pairs[0].from].link.gbps()};
  for (const auto& [port, fraction] : fractions) sender.uses.push_back({raw(port), fraction});
  return sender;
}

}  // namespace

Score score(const lab::Scenario& scenario, const lab::Outcome& outcome) {
  const policy::Policy& policy = *scenario.policy;
  const Gbps line = scenario.fabric[scenario.flows[0].pairs[0].from].link.gbps();
  const auto guarantee = [&](TenantId tenant) { return policy.tenants[tenant].min_share * line; };
  const Routes routes = balanced_shortest_paths(scenario.fabric);
  lab::Ways ways(scenario.fabric, routes, scenario.hardware.adaptive_routing);
  std::vector<plan::Sender> senders;
  senders.reserve(scenario.flows.size());
  for (const lab::FlowGroup& group : scenario.flows) senders.push_back(true_sender(scenario, ways, group));
  const std::vector<plan::SharedLink> links(scenario.fabric.ports().size(), {line, guarantee});
  const std::vector<IdealRate> ideals = ideal_rates(policy, links, senders);

  ByTenant<Rates> tenants(policy.tenants.size());
  std::map<std::size_t, std::map<TenantId, Rates>> bottlenecks;
  for (const IdealRate& ideal : ideals) {
    if (ideal.bottleneck) bottlenecks[*ideal.bottleneck];
  }
  std::map<std::pair<std::size_t, TenantId>, Gbps> loads;
  for (std::size_t i = 0; i < senders.size(); ++i) {
    const std::vector<Gbps>& series = outcome.series[i].gbps;
    const Gbps mean =
        std::accumulate(series.begin() + judged_from, series.end(), 0.0) / (last_period - judged_from);
    const auto add = [&](Rates& rates, double fraction) {
      rates.ideal += fraction * ideals[i].rate;
      rates.measured += fraction * mean;
    };
    add(tenants[senders[i].tenant], 1);
    for (const plan::Sender::Use& use : senders[i].uses) {
      loads[{use.link, senders[i].tenant}] += use.fraction * mean;
      if (bottlenecks.contains(use.link)) add(bottlenecks[use.link][senders[i].tenant], use.fraction);
    }
  }

  Score result{.promise = ByTenant<double>(policy.tenants.size(), 1)};
  for (const plan::Sender& sender : senders) {
    if (guarantee(sender.tenant) == 0 || sender.demand == 0) continue;
    Gbps best = 0;
    for (const plan::Sender::Use& use : sender.uses) best = std::max(best, loads[{use.link, sender.tenant}]);
    result.promise[sender.tenant] = std::min(result.promise[sender.tenant], best / guarantee(sender.tenant));
  }
  ByTenant<int> floors_rested_on(policy.tenants.size());
  for (const auto& [link, users] : bottlenecks) {
    Gbps load = 0;
    for (const auto& [tenant, rates] : users) {
      load += rates.measured;
      const Gbps due = std::min(guarantee(tenant), rates.ideal);
      if (due > 0) result.guarantee = std::min(result.guarantee, rates.measured / due);
      if (due > 0 && rates.ideal < guarantee(tenant) * 1.0001) ++floors_rested_on[tenant];
    }
    result.utilisation = std::min(result.utilisation, load / line);
  }
  Rates all;
  for (const Rates& rates : tenants) all = {all.ideal + rates.ideal, all.measured + rates.measured};
  for (const TenantId id : tenants.ids()) {
    const auto [ideal, measured] = tenants[id];
    result.sent.push_back(measured);
    result.misplaced += std::abs(measured / all.measured - ideal / all.ideal) / 2;
    const Gbps above_floor = measured > ideal ? 0.05 * line * floors_rested_on[id] : 0;
    const double error = std::abs(measured - ideal) / std::max({0.05 * ideal, 0.015 * line, above_floor});
    if (error <= result.error) continue;
    result.error = error;
    result.worst_tenant = fmt::format("{} {:.2f} for {:.2f}", policy.tenants[id].name, measured, ideal);
  }
  if (outcome.mads.empty()) return result;
  const auto judged = std::span(outcome.mads).last(last_period - judged_from);
  for (const lab::MadCounts& mads : judged) {
    result.sets_a_period +=
        static_cast<double>(mads.count({.method = lab::MadMethod::set})) / static_cast<double>(judged.size());
  }
  return result;
}

}  // namespace ibshare::testing
