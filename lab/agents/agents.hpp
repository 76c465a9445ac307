#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "lab/agents/firmware.hpp"
#include "lab/agents/mad_counts.hpp"
#include "lab/engine/engine.hpp"

namespace ibshare::lab {

using Mad = std::array<std::uint8_t, 256>;
// Where the performance agents get a port's totals.
using TrafficSource = std::function<Traffic(PortId)>;

// Every device's management agents. They learn settings from MAD bytes alone, and answer from the engine.
// A port below is the one that the MAD is addressed to: an end port, or a switch's port 0.
class Agents {
 public:
  // Without a source, counters are the engine's own.
  Agents(Engine& engine, Firmware firmware, Faults faults, std::uint64_t seed, TrafficSource source = {});
  ~Agents();
  Agents(const Agents&) = delete;
  Agents& operator=(const Agents&) = delete;

  // Counts a request, and says whether the device acts on it: not if it is dead, or the key is wrong, or
  // the request is lost. Directed-route SMPs are never lost: their senders count on the kernel's retries,
  // which ibsim lacks.
  bool admit(PortId port, const Mad& request);
  // The reply to an admitted request.
  Mad answer(PortId port, const Mad& request);
  struct Service {
    TimePoint acts{};                // a Set takes hold, or a counter is read
    std::optional<TimePoint> reply;  // empty if it is lost
  };
  // Queues a request that came at `now` behind the device's others.
  Service schedule(PortId port, TimePoint now);

  // For an SMP that another simulator has answered. If it accepted a Set, the engine takes that too; and the
  // reply is given the lab's own lanes, tables, MTU and speed.
  void mirror(PortId port, Mad request, Mad& reply);

  // As another monitoring tool would.
  void clear_counters();
  // Loss, latency and dead devices may be changed at any time.
  Faults& faults();
  MadCounts& counts();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::lab
