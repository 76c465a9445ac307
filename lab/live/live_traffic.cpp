#include "lab/live/live_traffic.hpp"

#include <bit>

namespace ibshare::lab {
namespace {

// A MAD waits for one slice at most.
constexpr Duration slice_cost = std::chrono::microseconds(250);
// A window is long enough in both times to make its rates steady and its closing cheap.
constexpr Duration least_wall_window = std::chrono::milliseconds(10);
constexpr Duration least_simulated_window = std::chrono::microseconds(100);

}  // namespace

LiveTraffic::LiveTraffic(const Scenario& scenario, Engine& engine, double duty)
    : scenario_(scenario),
      engine_(engine),
      duty_(duty),
      meters_(scenario.names().size()),
      taken_(meters_.size()) {
  for (const FlowGroup& group : scenario.flows) groups_.push_back({scenario.expand(group, Sl{})});
}

void LiveTraffic::begin(TimePoint now) { began_ = next_switch_ = taken_at_ = now; }

void LiveTraffic::set_sls(std::map<std::string, Sl> by_tenant, PairSls by_path) {
  path_sls_ = std::move(by_path);
  sls_ = std::move(by_tenant);
  if (began_) next_switch_ = *began_;
}

bool LiveTraffic::set_paused(const std::string& name, bool paused) {
  bool found = false;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (scenario_.flows[i].name != name) continue;
    groups_[i].paused = paused;
    found = true;
  }
  if (began_) next_switch_ = *began_;
  return found;
}

TimePoint LiveTraffic::next_work() const {
  return quiet_ && engine_.idle() ? next_switch_ : std::min(next_switch_, next_slice_);
}

void LiveTraffic::work(TimePoint now) {
  if (now >= next_switch_) switch_flows(now);
  if (now < next_slice_ || (quiet_ && engine_.idle())) return;
  if (std::exchange(quiet_, false)) window_opened_ = now;
  simulate_slice(now);
  if (now - window_opened_ >= least_wall_window &&
      engine_.now() - window_start_ >= picos(least_simulated_window)) {
    close_window(Clock::now());
  }
}

void LiveTraffic::switch_flows(TimePoint now) {
  Picos next = never;
  const Picos elapsed = picos(now - *began_);
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    const FlowGroup& given = scenario_.flows[i];
    Group& group = groups_[i];
    const Flow& timed = group.flows.front();
    const Picos on_at = timed.next_on(elapsed);
    next = std::min(next, on_at > elapsed ? on_at : timed.next_off(elapsed));
    const bool wanted = on_at == elapsed && !group.paused;
    const auto assigned = sls_.find(given.tenant);
    const Sl sl =
        assigned == sls_.end() ? scenario_.unmanaged_sl(given) : given.sl.value_or(assigned->second);
    std::vector<Sl> sls;
    sls.reserve(group.flows.size());
    for (const Flow& flow : group.flows) sls.push_back(given.path_sl ? path_sls_[{flow.from, flow.to}] : sl);

    if (!wanted || sls != group.sls) {
      for (const FlowHandle flow : std::exchange(group.running, {})) engine_.stop_flow(flow);
    }
    if (!wanted || !group.running.empty()) continue;
    group.sls = sls;
    for (Flow flow : group.flows) {
      flow.sl = sls[group.running.size()];
      flow.start = flow.on = flow.off = 0;  // its times are the wall clock's, not the engine's
      flow.stop = never;
      group.running.push_back(engine_.add_flow(flow));
    }
  }
  next_switch_ = next == never ? TimePoint::max() : *began_ + Duration(next / 1000);
}

void LiveTraffic::simulate_slice(TimePoint now) {
  const Duration simulated(slice_ / 1000);
  engine_.run_until(engine_.now() + slice_);
  const Duration cost = Clock::now() - now;
  // Being descheduled looks like work, so the rest that it earns is bounded.
  const auto rest = std::chrono::duration_cast<Duration>(std::min(cost, 4 * slice_cost) * (1 / duty_ - 1));
  next_slice_ = now + std::max(cost + rest, simulated);
  slice_ = std::clamp<Picos>(cost < slice_cost ? slice_ + slice_ / 8 : slice_ - slice_ / 8, 10'000,
                             picos(least_wall_window));
}

void LiveTraffic::close_window(TimePoint now) {
  const double simulated = static_cast<double>(engine_.now() - window_start_) * 1e-12;
  const double wall = seconds(now - window_opened_);
  for (const PortId id : engine_.fabric().ports().ids()) {
    const Traffic& traffic = engine_.traffic(id);
    if (traffic.xmit_packets + traffic.rcv_packets + traffic.discards == 0) continue;
    const auto counts = std::bit_cast<Fields>(traffic);
    auto& projections = ports_[id];
    for (std::size_t i = 0; i < counts.size(); ++i) projections[i].close_window(counts[i], simulated, wall);
  }
  for (std::uint32_t i = 0; i < meters_.size(); ++i) {
    meters_[i].close_window(engine_.delivered_bytes(i), simulated, wall);
  }
  quiet_ = std::exchange(window_hops_, engine_.totals().hops) == engine_.totals().hops && engine_.idle() &&
           engine_.totals().injected == engine_.totals().delivered + engine_.totals().dropped;
  window_opened_ = now;
  window_start_ = engine_.now();
}

Traffic LiveTraffic::counters(PortId port, TimePoint now) const {
  Fields counts{};
  if (const auto found = ports_.find(port); found != ports_.end()) {
    std::ranges::transform(found->second, counts.begin(), [&](const Projection& projection) {
      return static_cast<std::uint64_t>(projection.at(seconds(now - window_opened_)));
    });
  }
  return std::bit_cast<Traffic>(counts);
}

std::map<std::string, Gbps> LiveTraffic::take_rates(TimePoint now) {
  std::map<std::string, Gbps> rates;
  const std::vector<std::string> names = scenario_.names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    const double bytes = meters_[i].at(seconds(now - window_opened_));
    rates[names[i]] = (bytes - std::exchange(taken_[i], bytes)) * 8e-9 / seconds(now - taken_at_);
  }
  taken_at_ = now;
  return rates;
}

}  // namespace ibshare::lab
