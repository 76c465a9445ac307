#pragma once

#include "intent/config.hpp"
#include "lab/runner/memory_disk.hpp"
#include "lab/runner/recorder.hpp"
#include "lab/runner/virtual_transport.hpp"

namespace ibshare::lab {

// What every run has, whatever manages its fabric: the devices, the clock, and its place among the events.
class Stage {
 public:
  Stage(const Scenario& played, const RunOptions& chosen);

  // The scenario's time 0 is now.
  void begin() { zero_ = transport.now(); }
  [[nodiscard]] bool begun() const { return zero_.has_value(); }
  [[nodiscard]] TimePoint time_of(Duration time) const { return *zero_ + time; }
  [[nodiscard]] Duration elapsed() const { return transport.now() - *zero_; }

  // Warns of what the daemon would say of its first plan.
  void note_first_plan(const Deployment& deployment);
  // Null after the last. Each waits until the one before it has been concluded.
  [[nodiscard]] const Cue* next_event() const;
  void conclude_event(const Result<>& result);
  void ignore_event();
  // The flows that start after the last event concluded, and before the next.
  [[nodiscard]] std::vector<const FlowGroup*> flows_due() const;
  // Adds those, on the SLs of that plan.
  void start_flows(const Deployment* deployment);
  // Pulls the cable, and routes around it as a subnet manager would.
  void unlink(PortId port);

  Outcome finish() &&;

  const Scenario& scenario;
  const RunOptions& options;
  Subnet subnet;  // as it is now
  Engine engine;
  Agents agents;
  VirtualTransport transport;
  // For a daemon, or for its registry alone.
  Config config;
  mad::Keys keys;
  MemoryDisk disk;
  Outcome outcome;

 private:
  void keep_up();
  // Stops the flows, and tells whether the packets under way then get through.
  bool drains();

  Recorder recorder_;
  std::optional<TimePoint> zero_;
  Duration progress_shown_{};
};

// Each plays the scenario to its end.
Result<> play_with_daemon(Stage& stage);
Result<> play_with_baseline(Stage& stage);

}  // namespace ibshare::lab
