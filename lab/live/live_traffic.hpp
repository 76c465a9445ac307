#pragma once

#include <map>
#include <unordered_map>

#include "lab/engine/engine.hpp"
#include "lab/live/descriptor.hpp"
#include "lab/runner/scenario.hpp"

namespace ibshare::lab {

// A count that the engine keeps in its own time, as it would stand had the engine kept up with the clock.
// It moves on at the rate of the last simulated window, so it never goes back.
class Projection {
 public:
  [[nodiscard]] double at(double seconds_into_window) const { return base_ + rate_ * seconds_into_window; }
  void close_window(std::uint64_t count, double simulated_seconds, double wall_seconds) {
    base_ = at(wall_seconds);
    rate_ = static_cast<double>(count - std::exchange(count_, count)) / simulated_seconds;
  }

 private:
  std::uint64_t count_ = 0;
  double base_ = 0;
  double rate_ = 0;
};

// A scenario's flows against the wall clock. The engine runs in short slices, never ahead of that clock.
class LiveTraffic {
 public:
  // `duty` is the fraction of one core that it may use.
  LiveTraffic(const Scenario& scenario, Engine& engine, double duty);

  // Flows' times count from here.
  void begin(TimePoint now);
  // Moves flows without an SL of their own to their tenant's, as restarting their jobs would.
  // Those that ask for a path record move to the SL between their ends.
  using PairSls = std::map<std::pair<PortId, PortId>, Sl>;
  void set_sls(std::map<std::string, Sl> by_tenant, PairSls by_path);
  // False if no flow has that name.
  bool set_paused(const std::string& name, bool paused);

  // When work() next has something to do.
  [[nodiscard]] TimePoint next_work() const;
  void work(TimePoint now);

  [[nodiscard]] Traffic counters(PortId port, TimePoint now) const;
  // Delivered under each name since the last call.
  std::map<std::string, Gbps> take_rates(TimePoint now);

 private:
  struct Group {
    std::vector<Flow> flows;
    std::vector<FlowHandle> running;
    std::vector<Sl> sls;  // of those
    bool paused = false;
  };
  static constexpr std::size_t traffic_fields = sizeof(Traffic) / sizeof(std::uint64_t);
  using Fields = std::array<std::uint64_t, traffic_fields>;

  void switch_flows(TimePoint now);
  void simulate_slice(TimePoint now);
  void close_window(TimePoint now);

  const Scenario& scenario_;
  Engine& engine_;
  double duty_;
  std::vector<Group> groups_;
  std::map<std::string, Sl> sls_;
  PairSls path_sls_;
  std::optional<TimePoint> began_;
  TimePoint next_switch_ = TimePoint::max();

  Picos slice_ = 10'000'000;
  TimePoint next_slice_{};
  bool quiet_ = true;  // nothing moved in the last window, and nothing is about to
  TimePoint window_opened_ = Clock::now();
  Picos window_start_ = 0;
  std::uint64_t window_hops_ = 0;
  std::unordered_map<PortId, std::array<Projection, traffic_fields>> ports_;
  std::vector<Projection> meters_;
  std::vector<double> taken_;
  TimePoint taken_at_ = Clock::now();
};

}  // namespace ibshare::lab
