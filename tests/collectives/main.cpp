// Runs seeded random collectives on one kind of hardware, managed, unmanaged and under one static table, and
// reports each class.
#include <fmt/format.h>

#include <map>
#include <ranges>

#include "formats/values.hpp"
#include "tests/acceptance/random_collectives.hpp"
#include "tests/acceptance/score.hpp"

namespace {

using namespace ibshare;

// Targets for the misplaced capacity and the emptiest bottleneck. Verdicts must always be true.
struct Kind {
  testing::CollectivesKind drawn;
  double mean = 1;
  double worst = 1;
  double utilisation = 0;
  bool every_guarantee = false;  // also those that are not called held
};

const std::map<std::string_view, Kind> kinds{
    {"any", {}},
    {"4-vls", {{.lanes = 4, .most_tenants = 6}, 0.03, 1, 0.95}},
    {"4-vls-mixed", {{.lanes = 4, .most_tenants = 6, .mixed = true}, 0.03, 1, 0.95}},
    {"2-vls", {{.lanes = 2}, 0.15, 1, 0.95}},
    {"cc", {{.lanes = 2, .cc = true}, 0.03, 1, 0.95}},
    {"limiters", {{.lanes = 2, .limiters = true, .gpu_cloud = true}, 0.05, 0.05, 0.93, true}},
    {"limiters-32", {{2, false, true, 32, 32, true}, 0.05, 0.05, 0.93, true}},
    {"limiters-any", {{.lanes = 2, .limiters = true}, 0.05, 1, 0.93}}};

struct Tally {
  int runs = 0;
  double misplaced = 0;  // a sum, as are the next two
  double unmanaged = 0;
  double static_table = 0;
  double worst = 0;
  double guarantee = 1;
  double utilisation = 1;

  void add(const testing::Score& score, const testing::Score& without, const testing::Score& fixed) {
    *this = {runs + 1,
             misplaced + score.misplaced,
             unmanaged + without.misplaced,
             static_table + fixed.misplaced,
             std::max(worst, score.misplaced),
             std::min(guarantee, std::ranges::min(score.promise)),
             std::min(utilisation, score.utilisation)};
  }
};

}  // namespace

int main(int argc, char** argv) {
  const auto number = [&](int i) { return formats::parse_integer(argv[i], 1, 1'000'000).value_or(0); };
  if (argc != 4 || !kinds.contains(argv[1]) || number(2) == 0 || number(3) < number(2)) {
    fmt::print(stderr, "usage: collectives {} FIRST_SEED LAST_SEED\n",
               fmt::join(std::views::keys(kinds), "|"));
    return 2;
  }
  const Kind kind = kinds.at(argv[1]);
  std::map<std::string, Tally> tallies;
  int contradicted = 0;
  int worse = 0;
  for (auto seed = number(2); seed <= number(3); ++seed) {
    const auto [scenario, traits] = testing::random_collectives(kind.drawn, seed);
    std::shared_ptr<const Deployment> deployment;
    const auto look = [&](const lab::Step& step) { deployment = step.status.deployment; };
    const auto run = [&scenario = scenario](const lab::RunOptions& options) {
      return testing::score(scenario, lab::run_scenario(scenario, options).value());
    };
    const testing::Score score = run({.observer = look});
    const testing::Score without = run({lab::Control::none});
    const testing::Score fixed = run({lab::Control::static_table});
    std::string guarantees;
    for (const TenantId id : score.promise.ids()) {
      const std::optional<bool> held = plan::guarantee_held(*deployment, id);
      if (!held) continue;
      const bool missed = score.promise[id] < 0.99;
      contradicted += missed && *held ? 1 : 0;
      worse += missed && score.sent[id] < 0.99 * without.sent[id] ? 1 : 0;
      guarantees += fmt::format(" {:.3f} ({:.3f}) {:<8}", score.promise[id], without.promise[id],
                                *held ? "held" : "not held");
    }
    fmt::print(
        "seed {:3}: misplaced {:.3f} ({:.3f})  full {:.3f} ({:.3f})  guarantee{}  on bottlenecks {:.3f}  {} "
        "tenants, {}\n",
        seed, score.misplaced, without.misplaced, score.utilisation, without.utilisation, guarantees,
        score.guarantee, scenario.policy->tenants.size() - 1, fmt::join(traits, ", "));
    std::fflush(stdout);
    for (const std::string& trait : traits) tallies[trait].add(score, without, fixed);
    tallies["all"].add(score, without, fixed);
  }
  for (const auto& [trait, tally] : tallies) {
    fmt::print(
        "{:<11} {:3} runs  misplaced {:.3f} ({:.3f}, static table {:.3f}), worst {:.3f}  least guarantee "
        "{:.3f}  emptiest "
        "{:.3f}\n",
        trait, tally.runs, tally.misplaced / tally.runs, tally.unmanaged / tally.runs,
        tally.static_table / tally.runs, tally.worst, tally.guarantee, tally.utilisation);
  }
  fmt::print(
      "In brackets: unmanaged. {} verdicts were contradicted, and {} guarantees did worse than unmanaged.\n",
      contradicted, worse);
  const Tally& all = tallies["all"];
  const bool met = all.misplaced / all.runs <= kind.mean && all.worst <= kind.worst &&
                   all.utilisation >= kind.utilisation && (!kind.every_guarantee || all.guarantee >= 0.99);
  return met && contradicted + worse == 0 ? 0 : 1;
}
