#include "lab/runner/recorder.hpp"

namespace ibshare::lab {

Recorder::Recorder(const Scenario& scenario, Engine& engine, Agents& agents)
    : scenario_(scenario), engine_(engine), agents_(agents), names_(scenario.names()) {
  for (Duration time{}; time <= scenario.duration; time += scenario.period) readings_[time];
  for (const Duration time : scenario.faults.clears) readings_[time];
  for (const Expectation& expected : scenario.expect) {
    readings_[expected.from];
    readings_[expected.to];
  }
  next_ = readings_.begin();
}

void Recorder::advance_to(Duration time) {
  time = std::min(time, scenario_.duration);
  for (; next_ != readings_.end() && next_->first <= time; ++next_) {
    engine_.run_until(picos(next_->first));
    for (std::uint32_t meter = 0; meter < names_.size(); ++meter) {
      next_->second.push_back(engine_.delivered_bytes(meter));
    }
    if (std::ranges::count(scenario_.faults.clears, next_->first) > 0) agents_.clear_counters();
  }
  engine_.run_until(picos(time));
}

Gbps Recorder::mean(std::size_t meter, Duration from, Duration to) const {
  const std::uint64_t bytes = readings_.at(to).at(meter) - readings_.at(from).at(meter);
  return static_cast<double>(bytes) * 8 / static_cast<double>((to - from).count());
}

std::vector<Series> Recorder::series() const {
  std::vector<Series> out;
  for (std::size_t meter = 0; meter < names_.size(); ++meter) {
    Series& series = out.emplace_back(Series{.name = names_[meter]});
    for (Duration end = scenario_.period; end <= scenario_.duration; end += scenario_.period) {
      series.gbps.push_back(mean(meter, end - scenario_.period, end));
    }
  }
  return out;
}

std::vector<Verdict> Recorder::verdicts() const {
  constexpr Gbps rounding = 0.005;
  std::vector<Verdict> out;
  for (const Expectation& expected : scenario_.expect) {
    Gbps measured = 0;
    for (std::size_t meter = 0; meter < names_.size(); ++meter) {
      if (!expected.name || *expected.name == names_[meter])
        measured += mean(meter, expected.from, expected.to);
    }
    out.push_back(
        {expected, measured, measured > expected.least - rounding && measured < expected.most + rounding});
  }
  return out;
}

}  // namespace ibshare::lab
