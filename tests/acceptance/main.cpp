// Runs seeded random scenarios of one shape, and prints each one's score and their distribution.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "formats/values.hpp"
#include "tests/acceptance/random_scenario.hpp"
#include "tests/acceptance/score.hpp"

namespace {

using namespace ibshare;
using ibshare::testing::Score;

void print_spread(std::string_view what, const std::vector<Score>& scores, double Score::*figure,
                  bool more_is_worse) {
  std::vector<double> values;
  values.reserve(scores.size());
  for (const Score& score : scores) values.push_back(score.*figure);
  std::ranges::sort(values);
  if (!more_is_worse) std::ranges::reverse(values);
  fmt::print("{:<24} median {:.3f}   90th percentile {:.3f}   worst {:.3f}\n", what,
             values[values.size() / 2], values[values.size() * 9 / 10], values.back());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> shapes{"trunk", "incast", "fat-tree", "all-to-all"};
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  const auto number = [&](std::size_t i) {
    return formats::parse_integer(words[i], 1, 1'000'000).value_or(0);
  };
  const auto shape = words.size() == 3 ? std::ranges::find(shapes, words[0]) : shapes.end();
  if (shape == shapes.end() || number(1) == 0 || number(2) < number(1)) {
    fmt::print(stderr, "usage: survey trunk|incast|fat-tree|all-to-all FIRST_SEED LAST_SEED\n");
    return 2;
  }

  std::vector<Score> scores;
  for (auto seed = number(1); seed <= number(2); ++seed) {
    const lab::Scenario scenario = ibshare::testing::random_scenario(
        static_cast<ibshare::testing::Shape>(shape - shapes.begin()), static_cast<std::uint64_t>(seed));
    const Score& score =
        scores.emplace_back(ibshare::testing::score(scenario, lab::run_scenario(scenario).value()));
    fmt::print(
        "{} seed {:3}: {:2} tenants {:3} senders {:3.0f} Gb/s {} lanes  error {:.2f}  guarantee {:.3f}  "
        "utilisation {:.3f}  Sets {:4.1f}  ({})\n",
        score.passed() ? "ok  " : "MISS", seed, scenario.policy->tenants.size() - 1, scenario.flows.size(),
        scenario.fabric[scenario.flows[0].pairs[0].from].link.gbps(), scenario.hardware.lanes, score.error,
        score.guarantee, score.utilisation, score.sets_a_period, score.worst_tenant);
    std::fflush(stdout);
  }
  print_spread("error / tolerance", scores, &Score::error, true);
  print_spread("guarantee delivered", scores, &Score::guarantee, false);
  print_spread("bottleneck utilisation", scores, &Score::utilisation, false);
  print_spread("Sets a period", scores, &Score::sets_a_period, true);
  const auto passed = std::ranges::count_if(scores, &Score::passed);
  fmt::print("{}: {} of {} within every limit\n", *shape, passed, scores.size());
  return passed == std::ssize(scores) ? 0 : 1;
}
