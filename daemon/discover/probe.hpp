#pragma once

#include <memory>
#include <vector>

#include "fabric/subnet.hpp"
#include "mad/engine.hpp"

namespace ibshare::discover {

struct ProbeOptions {
  bool cc = true;  // false: not one congestion control MAD, and no port is reported to have it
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

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ibshare::discover
