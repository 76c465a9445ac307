// Runs seeded random collectives on one kind of hardware, managed and unmanaged, and reports each class.
#include <fmt/format.h>

#include <map>

#include "formats/values.hpp"
#include "tests/acceptance/random_collectives.hpp"
#include "tests/acceptance/score.hpp"

namespace {

using namespace ibshare;

struct Kind {
  int lanes;
  bool cc;
  int most_tenants;
  double target;  // for the mean misplaced capacity
};

struct Tally {
  int runs = 0;
  double misplaced = 0;  // a sum, as is the next
  double unmanaged = 0;
  double worst = 0;
  double guarantee = 1;
  double utilisation = 1;

  void add(const testing::Score& score, const testing::Score& without) {
    *this = {runs + 1,
             misplaced + score.misplaced,
             unmanaged + without.misplaced,
             std::max(worst, score.misplaced),
             std::min(guarantee, score.guarantee),
             std::min(utilisation, score.utilisation)};
  }
};

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, Kind> kinds{
      {"4-vls", {4, false, 6, 0.03}}, {"2-vls", {2, false, 8, 0.15}}, {"cc", {2, true, 8, 0.03}}};
  const auto number = [&](int i) { return formats::parse_integer(argv[i], 1, 1'000'000).value_or(0); };
  if (argc != 4 || !kinds.contains(argv[1]) || number(2) == 0 || number(3) < number(2)) {
    fmt::print(stderr, "usage: collectives 4-vls|2-vls|cc FIRST_SEED LAST_SEED\n");
    return 2;
  }
  const Kind kind = kinds.at(argv[1]);
  std::map<std::string, Tally> tallies;
  int contradicted = 0;
  int worse = 0;
  for (auto seed = number(2); seed <= number(3); ++seed) {
    const auto [scenario, traits] = testing::random_collectives(kind.lanes, kind.cc, kind.most_tenants, seed);
    bool held = false;
    const auto look = [&](const lab::Step& step) {
      held = *plan::guarantee_held(*step.status.deployment, TenantId{1});
    };
    const testing::Score score =
        testing::score(scenario, lab::run_scenario(scenario, {.observer = look}).value());
    const testing::Score without =
        testing::score(scenario, lab::run_scenario(scenario, {lab::Control::none}).value());
    contradicted += held && score.guarantee < 0.99 ? 1 : 0;
    worse += score.guarantee < 0.99 * without.guarantee ? 1 : 0;
    fmt::print(
        "seed {:3}: {} tenants, {:<38} misplaced {:.3f} ({:.3f})  guarantee {:.3f} ({:.3f}) {:<8}  full "
        "{:.3f} ({:.3f})\n",
        seed, scenario.policy->tenants.size() - 1, fmt::format("{}", fmt::join(traits, ", ")),
        score.misplaced, without.misplaced, score.guarantee, without.guarantee, held ? "held" : "not held",
        score.utilisation, without.utilisation);
    std::fflush(stdout);
    for (const std::string& trait : traits) tallies[trait].add(score, without);
    tallies["all"].add(score, without);
  }
  for (const auto& [trait, tally] : tallies) {
    fmt::print(
        "{:<11} {:3} runs  misplaced {:.3f} ({:.3f}), worst {:.3f}  least guarantee {:.3f}  emptiest "
        "{:.3f}\n",
        trait, tally.runs, tally.misplaced / tally.runs, tally.unmanaged / tally.runs, tally.worst,
        tally.guarantee, tally.utilisation);
  }
  fmt::print(
      "In brackets: unmanaged. {} verdicts were contradicted, and {} guarantees did worse than unmanaged.\n",
      contradicted, worse);
  const Tally& all = tallies["all"];
  return all.misplaced / all.runs <= kind.target && all.utilisation >= 0.95 && contradicted + worse == 0 ? 0
                                                                                                         : 1;
}
