#include <cmath>
#include <nlohmann/json.hpp>

#include "lab/cli/compare.hpp"
#include "lab/cli/report.hpp"

namespace ibshare::lab {
namespace {

using Json = nlohmann::ordered_json;

// To 0.1 Mb/s.
double rounded(Gbps rate) { return std::round(rate * 1e4) / 1e4; }

Json outcome_json(const Scenario& scenario, const Outcome& outcome) {
  Json out{{"period_s", seconds(scenario.period)}, {"series", Json::object()}, {"expect", Json::array()}};
  for (const Series& series : outcome.series) {
    Json& rates = out["series"][series.name] = Json::array();
    for (const Gbps rate : series.gbps) rates.push_back(rounded(rate));
  }
  for (const Verdict& verdict : outcome.verdicts) {
    const Expectation& expected = verdict.expected;
    out["expect"].push_back({{"window_s", {seconds(expected.from), seconds(expected.to)}},
                             {"name", expected.name ? Json(*expected.name) : Json()},
                             {"range", {expected.least, expected.most}},
                             {"gbps", rounded(verdict.measured)},
                             {"passed", verdict.passed}});
  }
  Json& events = out["events"] = Json::array();
  for (std::size_t i = 0; i < outcome.events.size(); ++i) {
    const auto& [fate, why] = outcome.events[i];
    events.push_back({{"at_s", seconds(scenario.events[i].at)},
                      {"event", scenario.events[i].label},
                      {"result", to_string(fate)},
                      {"why", why.empty() ? Json() : Json(why)}});
  }
  out["passed"] = outcome.passed();
  Json& mads = out["mads"] = {{"gets", Json::array()}, {"sets", Json::array()}};
  for (const MadCounts& counts : outcome.mads) {
    mads["gets"].push_back(counts.count({.method = MadMethod::get}));
    mads["sets"].push_back(counts.count({.method = MadMethod::set}));
  }
  out["packets"] = {{"delivered", outcome.totals.delivered},
                    {"dropped", outcome.totals.dropped},
                    {"marked", outcome.totals.marked},
                    {"hops", outcome.totals.hops}};
  out["peak_buffer_bytes"] = outcome.peak_buffer_bytes;
  return out;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string run_json(const Scenario& scenario, const Outcome& outcome) {
  return dump(outcome_json(scenario, outcome));
}

std::string compare_json(const Scenario& scenario, const std::vector<Contender>& contenders) {
  Json out = Json::object();
  for (const Contender& one : contenders)
    out[std::string(one.scheme.name)] = outcome_json(scenario, one.outcome);
  return dump(out);
}

}  // namespace ibshare::lab
