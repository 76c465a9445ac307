#pragma once

#include <map>

#include "lab/agents/agents.hpp"
#include "lab/runner/run.hpp"

namespace ibshare::lab {

// Moves the engine through a scenario's time. It stops to read the meters at the edge of every period and
// window, and to carry out the scenario's timed faults.
class Recorder {
 public:
  Recorder(const Scenario& scenario, Engine& engine, Agents& agents);

  // Never past the scenario's end.
  void advance_to(Duration time);
  // After the end has been reached.
  [[nodiscard]] std::vector<Series> series() const;
  [[nodiscard]] std::vector<Verdict> verdicts() const;

 private:
  using Readings = std::map<Duration, std::vector<std::uint64_t>>;
  [[nodiscard]] Gbps mean(std::size_t meter, Duration from, Duration to) const;

  const Scenario& scenario_;
  Engine& engine_;
  Agents& agents_;
  std::vector<std::string> names_;
  Readings readings_;
  Readings::iterator next_;
};

}  // namespace ibshare::lab
