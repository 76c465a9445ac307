#pragma once

#include <functional>

#include "lab/live/live_traffic.hpp"
#include "lab/live/programs.hpp"
#include "lab/live/relay.hpp"

namespace ibshare::lab {

struct LiveOptions {
  std::filesystem::path folder;
  bool bare = false;  // neither OpenSM nor ibshared
  bool plugin = true;
  double duty = 0.8;
};

// Runs a live fabric until SIGTERM, SIGINT or SIGHUP.
Result<> run_live(const Scenario& scenario, const LiveOptions& options);

// One thread does everything: it relays MADs, simulates between them, and obeys the control fifo.
class LiveLab {
 public:
  // The folder must be an absolute path that no other lab uses.
  LiveLab(const Scenario& scenario, LiveOptions options, Descriptor signals);

  Result<> bring_up();
  Result<> serve();
  void shut_down();

 private:
  // Waits for something to happen, until that time at most, and deals with it.
  void turn(TimePoint deadline);
  // Keeps the fabric going until the condition holds. Also returns at a signal, and fails if `needed` ends.
  Result<> await(Program needed, const std::function<bool()>& condition);
  Result<> start(Program program);
  Result<> adopt_sls();
  void stop(Program program);

  // In control.cpp.
  Result<> open_control();
  void obey_commands();
  Result<std::string> obey(std::string_view verb, const std::string& argument);
  Result<> obey_fault(std::string_view verb, const std::string& argument);

  const Scenario& scenario_;
  LiveOptions options_;
  Descriptor signals_;
  bool signalled_ = false;
  Engine engine_;
  LiveTraffic traffic_;
  Agents agents_;
  Programs programs_;
  std::optional<Relay> relay_;
  TimePoint last_mad_{};
  TimePoint last_slice_{};
  PollSet polls_;
  Descriptor control_;
  Descriptor replies_;
  std::string typed_;  // read from the fifo and not yet obeyed
};

}  // namespace ibshare::lab
