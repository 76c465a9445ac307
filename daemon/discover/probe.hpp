#pragma once

#include <memory>
#include <vector>

#include "fabric/port_key.hpp"
#include "fabric/subnet.hpp"
#include "mad/engine.hpp"

namespace ibshare::discover {

struct ProbeOptions {
  bool cc = true;  // false: not one congestion control MAD, and no port is reported to have it
  bool by_input = true;
  std::optional<bool> adaptive;  // empty: ask the switches
  bool rate_limiters = false;    // false: no adapter is asked about them
};

// Asks each port what it offers, with Gets only, and remembers the answers by GUID.
class Prober {
 public:
  explicit Prober(mad::Engine& engine, ProbeOptions options = {});
  ~Prober();
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;

  // Asks only ports that are new, were plugged in elsewhere, or have not answered yet.
  Survey probe(const Fabric& fabric);
  // After a subnet manager's restart, which may change the lanes in operation. Until a port answers again,
  // its last answer stands.
  void forget();
  // What a write has shown of a port's device. The next survey has it, and so does each until forget().
  void note_one_map(PortKey port);
  void note_cc_rejected(PortKey port);
  // It has come back with other lanes, so the next probe asks it again.
  void note_other_lanes(PortKey port);
  void note_limits_rejected(PortKey port);
  void note_limits_overwritten(PortKey port);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::discover
