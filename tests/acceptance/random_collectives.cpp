#include "tests/acceptance/random_collectives.hpp"

#include <fmt/format.h>

#include "lab/runner/traffic.hpp"
#include "policy/reader.hpp"
#include "routing/fat_tree.hpp"
#include "tests/acceptance/random_scenario.hpp"

namespace ibshare::testing {

Collectives random_collectives(CollectivesKind kind, std::uint64_t seed) {
  lab::Random random(seed);
  const auto pick = [&](int low, int high) { return low + static_cast<int>(random.below(high - low + 1)); };
  const auto pattern = static_cast<lab::Pattern>(seed % (kind.gpu_cloud ? 2 : 3));
  const bool on_sl0 = kind.gpu_cloud || seed / 3 % 2 == 1;
  const bool adaptive = kind.gpu_cloud || seed / 6 % 2 == 1;
  const bool many = kind.most_tenants > 14;
  const int levels = pick(0, 2) == 0 || many ? 3 : 2;

  lab::Scenario scenario{.file = fmt::format("random collectives {}", seed), .seed = seed};
  scenario.fabric = routing::fat_tree({.levels = levels,
                                       .radix = levels == 3 ? 8 : 16,
                                       .taper = levels == 3 ? 3.0 : 7.0,
                                       .hosts = many          ? 120
                                                : levels == 3 ? 48
                                                              : 42,
                                       .link = {4, Speed::qdr}})
                        .value();
  scenario.hardware = {.lanes = kind.lanes,
                       .arbiter = static_cast<lab::ArbiterKind>(pick(0, 1)),
                       .cct = static_cast<lab::CctKind>(pick(0, 1)),
                       .adaptive_routing = adaptive};
  const bool drawn = kind.lanes == 0;
  if (drawn) {
    scenario.hardware.lanes = 1 << pick(0, 3);
    scenario.hardware.sl2vl_by_input = pick(0, 3) > 0;
    kind.cc = pick(0, 2) == 0;
    kind.limiters = pick(0, 2) == 0;
  }
  scenario.firmware.cc = kind.cc;
  scenario.hardware.rate_limiters = kind.limiters;
  scenario.duration = last_period * scenario.period;

  std::vector<PortId> hosts = scenario.fabric.host_ports();
  lab::shuffle(hosts, random);
  std::vector<std::vector<PortId>> tenants(pick(kind.least_tenants, kind.most_tenants));
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    tenants[i < 3 * tenants.size() ? i / 3 : random.below(1 + random.below(tenants.size()))].push_back(
        hosts[i]);
  }
  std::ranges::reverse(tenants);

  std::string text = "tenants:\n";
  for (std::size_t t = 0; t < tenants.size(); ++t) {
    const std::string name = fmt::format("t{}", t);
    const char* const min = t == 0 ? "    min: 30%\n" : t == 1 && drawn ? "    min: 15%\n" : "";
    text += fmt::format("  {}:\n    weight: {}\n{}    members:\n", name, pick(1, 4), min);
    for (std::size_t i = 0; i < tenants[t].size(); ++i) {
      const PortId from = tenants[t][i];
      text += fmt::format("      - {}\n", to_string(scenario.fabric[from].guid));
      lab::FlowGroup group{.name = fmt::format("{}-{}", name, i),
                           .tenant = name,
                           .sl = (kind.mixed ? t > 0 : on_sl0) ? std::optional(Sl{0}) : std::nullopt};
      for (const PortId to : receivers_of(pattern, tenants[t], i)) group.pairs.push_back({from, to});
      if (!group.pairs.empty()) scenario.flows.push_back(std::move(group));
    }
  }
  scenario.policy = policy::parse_policy(text, scenario.file).value();
  scenario.policy_source = {scenario.file, text};
  std::vector<std::string> traits{std::string(to_string(pattern)),
                                  kind.mixed ? "mixed SLs"
                                  : on_sl0   ? "SL 0"
                                             : "own SL",
                                  adaptive ? "adaptive" : "static", fmt::format("{} levels", levels)};
  if (drawn) {
    traits.push_back(fmt::format("{} VLs", scenario.hardware.lanes));
    if (!scenario.hardware.sl2vl_by_input) traits.emplace_back("one map");
    if (kind.cc) traits.emplace_back("CC");
    if (kind.limiters) traits.emplace_back("limiters");
  }
  return {std::move(scenario), std::move(traits)};
}

}  // namespace ibshare::testing
