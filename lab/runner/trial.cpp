#include "lab/runner/trial.hpp"

#include <cmath>
#include <numeric>

#include "fabric/inventory.hpp"

namespace ibshare::lab {
namespace {

// In periods: the loop has ten to settle, and an unmanaged fabric needs only to fill its buffers.
constexpr int managed_from = 10;
constexpr int unmanaged_from = 2;
constexpr int measured_periods = 6;

// As short as leaves the counters enough packets, and CC, whose timers do not shrink with it, enough time.
Duration period_for(const Scenario& scenario) {
  constexpr double packets = 5000;
  std::vector<Gbps> rates;
  for (const PortId host : scenario.fabric.host_ports()) rates.push_back(scenario.fabric[host].link.gbps());
  std::ranges::sort(rates);
  const Duration period{std::llround(packets * full_packet_bytes * 8 / rates[rates.size() / 2])};
  return std::max<Duration>(period, std::chrono::milliseconds(scenario.firmware.cc ? 2 : 0));
}

// A sender of which only some streams are simulated offers each what it would beside the others.
void add_flows(const Deployment& deployment, bool on_sl0, Trial& trial, Scenario& scenario) {
  std::map<std::pair<TenantId, Gbps>, std::vector<HostPair>> groups;
  for (const std::span<const Stream> streams : by_sender(trial.part.streams)) {
    const Stream& first = streams.front();
    if (trial.tenants.empty() || trial.tenants.back().tenant != first.tenant)
      trial.tenants.push_back({first.tenant});
    ++trial.tenants.back().senders;
    const Gbps rate =
        streams.size() == first.peers ? 0 : scenario.fabric[first.pair.from].link.gbps() / first.peers;
    for (const Stream& stream : streams) groups[{first.tenant, rate}].push_back(stream.pair);
  }
  for (auto& [key, pairs] : groups) {
    const std::string& name = deployment.policy.tenants[key.first].name;
    // Storage takes its SL from path records.
    const bool job = deployment.policy.tenants[key.first].serves.empty();
    scenario.flows.push_back({.name = name,
                              .tenant = name,
                              .pairs = std::move(pairs),
                              .rate = key.second,
                              .sl = on_sl0 && job ? std::optional(Sl{0}) : std::nullopt});
  }
}

}  // namespace

Trial::Rates Trial::total() const {
  Rates sum;
  for (const Rates& one : tenants) {
    sum = {{},
           sum.senders + one.senders,
           sum.asked + one.asked,
           sum.managed + one.managed,
           sum.unmanaged + one.unmanaged};
  }
  return sum;
}

double Trial::misplaced(Gbps Rates::*run) const {
  const Rates all = total();
  if (all.*run == 0) return 0;
  double sum = 0;
  for (const Rates& one : tenants) sum += std::abs(one.*run / all.*run - one.asked / all.asked) / 2;
  return sum;
}

Scenario scenario_of(const Deployment& deployment, std::string policy_text) {
  const Subnet& subnet = deployment.subnet;
  Scenario scenario{.file = deployment.policy.file,
                    .fabric = subnet.fabric,
                    .routes = subnet.routes,
                    .partitions = subnet.partitions,
                    .site_sls = subnet.site_sls,
                    .hardware = {.adaptive_routing = subnet.survey.adaptive, .sl2vl_by_input = false},
                    .firmware = {.cc = false},
                    .policy = deployment.policy,
                    .policy_source = {deployment.policy.file, std::move(policy_text)}};
  for (const PortId port : subnet.fabric.ports().ids()) {
    if (!subnet.fabric[port].linked()) continue;
    const PortCapabilities& offer = subnet.offer(port);
    const NodeId node = subnet.fabric[port].node;
    int& lanes = scenario.hardware.node_lanes[node];
    lanes = std::clamp(offer.has_lanes() ? int{offer.lanes} : 1, lanes, max_lanes);
    scenario.hardware.sl2vl_by_input |= offer.by_input;
    scenario.hardware.rate_limiters |= offer.rate_limits;
    scenario.firmware.cc |= offer.cc;
    if (!offer.cc && carries_tenants(subnet.fabric, port)) scenario.firmware.without_cc.insert(node);
  }
  return scenario;
}

Result<Trial> run_trial(Scenario scenario, const Deployment& deployment, Pattern pattern,
                        const TrialOptions& options) {
  options.progress("drawing traffic", 0);
  const Workload workload = draw_workload(deployment, pattern, options.seed);
  Trial trial{pattern, workload.size()};
  if (workload.empty()) return trial;
  scenario.seed = options.seed;
  scenario.period = period_for(scenario);
  const Duration both_runs = scenario.period * (managed_from + unmanaged_from + 2 * measured_periods);
  Ways ways(scenario.fabric, scenario.routes, scenario.hardware.adaptive_routing);
  trial.part = contended_part(workload, scenario.fabric, ways,
                              options.hops * full_packet_bytes * 8 / static_cast<double>(both_runs.count()));
  if (trial.part.streams.empty()) return trial;
  add_flows(deployment, options.on_sl0, trial, scenario);
  const ByTenant<Gbps> asked = asked_rates(trial.part.streams, deployment, ways);
  for (Trial::Rates& rates : trial.tenants) rates.asked = asked[rates.tenant];

  Duration done{};
  for (const bool managed : {true, false}) {
    const int from = managed ? managed_from : unmanaged_from;
    scenario.duration = scenario.period * (from + measured_periods);
    const auto show = [&](Duration reached) {
      options.progress(managed ? "managed" : "unmanaged", seconds(done + reached) / seconds(both_runs));
    };
    show({});
    IBSHARE_TRY(outcome, run_scenario(scenario, {.control = managed ? Control::ibshare : Control::none,
                                                 .progress = show}));
    for (std::size_t i = 0; i < trial.tenants.size(); ++i) {
      const std::vector<Gbps>& series = outcome.series[i].gbps;
      (managed ? trial.tenants[i].managed : trial.tenants[i].unmanaged) =
          std::accumulate(series.begin() + from, series.end(), 0.0) / measured_periods;
    }
    trial.deadlocked |= outcome.deadlocked;
    done += scenario.duration;
  }
  return trial;
}

}  // namespace ibshare::lab
