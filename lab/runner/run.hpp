#pragma once

#include <functional>

#include "lab/agents/mad_counts.hpp"
#include "lab/engine/engine.hpp"
#include "lab/runner/scenario.hpp"
#include "reconcile/status.hpp"

namespace ibshare::lab {

enum class Control : std::uint8_t { ibshare, none, reservation, static_table };
std::string_view to_string(Control control);

// One turn of IBShare's loop, after its writes.
struct Step {
  Duration at{};          // when its sweep began
  const Status& status;   // what the daemon would answer queries from
  const MadCounts& mads;  // of this sweep and these writes
  Engine& engine;         // the truth, which the daemon never sees
};

struct RunOptions {
  Control control = Control::ibshare;
  std::function<void(const Step&)> observer;
  std::function<void(Duration reached)> progress;
};

struct Series {
  std::string name;
  std::vector<Gbps> gbps;  // delivered in each whole period

  [[nodiscard]] Gbps mean() const;
};

struct Verdict {
  Expectation expected;
  Gbps measured = 0;
  bool passed = false;  // to two decimals, since a window's edges cut through packets
};

// An event is ignored where it has nothing to act on, as a change of tenants on an unmanaged fabric.
enum class Fate : std::uint8_t { done, refused, ignored };
std::string_view to_string(Fate fate);

struct EventOutcome {
  Fate fate = Fate::done;
  std::string why;  // it was refused
};

struct Outcome {
  std::vector<Series> series;        // in the order of Scenario::names()
  std::vector<Verdict> verdicts;     // in the order of Scenario::expect
  std::vector<EventOutcome> events;  // in the order of Scenario::events
  MadCounts setup_mads;              // before time 0
  std::vector<MadCounts> mads;       // of each step; a slow sweep makes the loop skip some
  std::vector<Error> warnings;
  Totals totals;
  int peak_buffer_bytes = 0;
  bool deadlocked = false;  // packets stayed stuck after the flows had stopped

  [[nodiscard]] bool passed() const;
  // The sum of the series' means.
  [[nodiscard]] Gbps total() const;
};

// Runs a scenario in virtual time, with the first plan in place at time 0. Safe to call from several threads.
// Fails if the control needs a policy and there is none, or no plan can be made for it.
Result<Outcome> run_scenario(const Scenario& scenario, const RunOptions& options = {});

}  // namespace ibshare::lab
