#include "lab/runner/run.hpp"

#include <numeric>

#include "lab/runner/stage.hpp"

namespace ibshare::lab {

std::string_view to_string(Control control) {
  constexpr std::array<std::string_view, 4> names{"ibshare", "none", "reservation", "static"};
  return names[raw(control)];
}

std::string_view to_string(Fate fate) { return std::array{"done", "refused", "ignored"}.at(raw(fate)); }

Gbps Series::mean() const {
  return std::accumulate(gbps.begin(), gbps.end(), 0.0) / static_cast<double>(gbps.size());
}

Gbps Outcome::total() const {
  Gbps sum = 0;
  for (const Series& one : series) sum += one.mean();
  return sum;
}

bool Outcome::passed() const { return std::ranges::all_of(verdicts, &Verdict::passed); }

Result<Outcome> run_scenario(const Scenario& scenario, const RunOptions& options) {
  if (options.control != Control::none && !scenario.policy) {
    return fail({scenario.file}, "there is no policy to enforce", "add `policy`, or use --control none");
  }
  Stage stage(scenario, options);
  IBSHARE_CHECK(options.control == Control::ibshare ? play_with_daemon(stage) : play_with_baseline(stage));
  return std::move(stage).finish();
}

}  // namespace ibshare::lab
