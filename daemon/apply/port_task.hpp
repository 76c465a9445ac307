#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "apply/port_io.hpp"

namespace ibshare::apply {

// What a port should hold. A null part is left alone.
struct Desired {
  std::shared_ptr<const LaneState> lanes;
  std::shared_ptr<const CcState> cc;
};

// What is known about a port, kept apart from what it should hold.
struct Observed {
  std::shared_ptr<const LaneState> lanes;  // after a write, the desired state itself, which many ports share
  std::optional<CcState> cc;
  // Someone else may have written, so a sample must be read before these are trusted.
  bool check_lanes = false;
  bool check_cc = false;
  bool check_width = false;  // it may have come back with another number of lanes
  bool was_reset = false;    // until then, a change is no drift
};

// One port's way through one sync: learn(), and after the engine's run, write(). It must not move meanwhile.
class PortTask {
 public:
  PortTask(mad::Engine& engine, PortId id, PortAddress address, Observed& observed, Desired desired)
      : port(id), engine_(&engine), address_(address), observed_(&observed), desired_(std::move(desired)) {}

  // Reads what is unknown or in doubt. The round picks the input port of a sample.
  void learn(unsigned round);
  // These three need a learn() that did not fail.
  [[nodiscard]] std::vector<Write> writes() const;
  [[nodiscard]] std::size_t count_sets(const std::vector<Write>& writes) const;
  void write();

  [[nodiscard]] const Desired& desired() const { return desired_; }

  PortId port;
  std::optional<Failure> failure;
  std::optional<Failure> cc_failure;   // holds up no lane
  std::optional<bool> cc_set_dropped;  // empty if none was sent
  bool drifted = false;
  bool other_lanes = false;
  bool remapped = false;
  std::size_t sets = 0;

 private:
  [[nodiscard]] bool offered() const;
  void check_width();
  void read_all_lanes();
  void sample_lanes(unsigned round);
  void learn_cc();
  void start_step();
  void on_reply(std::size_t index, const mad::Reply& reply);
  void note_written(const Write& write);

  mad::Engine* engine_;
  PortAddress address_;
  Observed* observed_;
  Desired desired_;
  std::vector<Write> steps_;  // those left, the next one last
  std::vector<mad::Request> requests_;
  std::size_t pending_ = 0;
};

}  // namespace ibshare::apply
