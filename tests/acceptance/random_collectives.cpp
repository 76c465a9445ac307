#include "tests/acceptance/random_collectives.hpp"

#include <fmt/format.h>

#include "lab/engine/random.hpp"
#include "policy/reader.hpp"
#include "routing/fat_tree.hpp"
#include "tests/acceptance/random_scenario.hpp"

namespace ibshare::testing {
namespace {

enum class Pattern : std::uint8_t { ring, all_to_all, incast };

// Each sender's receivers. Members are in no order, so a ring crosses the tree at most steps.
std::vector<PortId> receivers_of(Pattern pattern, const std::vector<PortId>& members, std::size_t sender) {
  if (pattern == Pattern::ring) return {members[(sender + 1) % members.size()]};
  std::vector<PortId> others = pattern == Pattern::incast ? std::vector{members.front()} : members;
  std::erase(others, members[sender]);
  return others;
}

}  // namespace

Collectives random_collectives(int lanes, bool cc, int most_tenants, std::uint64_t seed) {
  lab::Random random(seed);
  const auto pick = [&](int low, int high) { return low + static_cast<int>(random.below(high - low + 1)); };
  const auto pattern = static_cast<Pattern>(seed % 3);
  const bool on_sl0 = seed / 3 % 2 == 1;
  const bool adaptive = seed / 6 % 2 == 1;
  const int levels = pick(0, 2) == 0 ? 3 : 2;

  lab::Scenario scenario{.file = fmt::format("random collectives {}", seed), .seed = seed};
  scenario.fabric = routing::fat_tree({.levels = levels,
                                       .radix = levels == 3 ? 8 : 16,
                                       .taper = levels == 3 ? 3.0 : 7.0,
                                       .hosts = levels == 3 ? 48 : 42,
                                       .link = {4, Speed::qdr}})
                        .value();
  scenario.hardware = {.lanes = lanes,
                       .arbiter = static_cast<lab::ArbiterKind>(pick(0, 1)),
                       .cct = static_cast<lab::CctKind>(pick(0, 1)),
                       .adaptive_routing = adaptive};
  scenario.firmware.cc = cc;
  scenario.duration = last_period * scenario.period;

  std::vector<PortId> hosts = scenario.fabric.host_ports();
  for (std::size_t i = hosts.size() - 1; i > 0; --i) std::swap(hosts[i], hosts[random.below(i + 1)]);
  std::vector<std::vector<PortId>> tenants(pick(3, most_tenants));
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    tenants[i < 3 * tenants.size() ? i / 3 : random.below(1 + random.below(tenants.size()))].push_back(
        hosts[i]);
  }
  std::ranges::reverse(tenants);

  std::string text = "tenants:\n";
  for (std::size_t t = 0; t < tenants.size(); ++t) {
    const std::string name = fmt::format("t{}", t);
    text += fmt::format("  {}:\n    weight: {}\n{}    members:\n", name, pick(1, 4),
                        t == 0 ? "    min: 30%\n" : "");
    for (std::size_t i = 0; i < tenants[t].size(); ++i) {
      const PortId from = tenants[t][i];
      text += fmt::format("      - {}\n", to_string(scenario.fabric[from].guid));
      lab::FlowGroup group{.name = fmt::format("{}-{}", name, i),
                           .tenant = name,
                           .sl = on_sl0 ? std::optional(Sl{0}) : std::nullopt};
      for (const PortId to : receivers_of(pattern, tenants[t], i)) group.pairs.push_back({from, to});
      if (!group.pairs.empty()) scenario.flows.push_back(std::move(group));
    }
  }
  scenario.policy = policy::parse_policy(text, scenario.file).value();
  scenario.policy_source = {scenario.file, text};
  return {std::move(scenario),
          {std::array{"ring", "all-to-all", "incast"}.at(raw(pattern)), on_sl0 ? "SL 0" : "own SL",
           adaptive ? "adaptive" : "static", fmt::format("{} levels", levels)}};
}

}  // namespace ibshare::testing
