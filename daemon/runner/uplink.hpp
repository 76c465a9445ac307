#pragma once

#include "discover/discover.hpp"

namespace ibshare::runner {

// The runner's local port: libibumad's in the daemon, and simulated devices in the lab.
class Uplink {
 public:
  virtual ~Uplink() = default;

  // Called until it succeeds, and then never again. `manager_port` is 0 where it is not known.
  virtual Result<mad::Transport*> open(Guid manager_port) = 0;
  // The port has had an event since the last call, or its device has gone.
  virtual bool disturbed() = 0;
  virtual Result<> reopen() = 0;
  [[nodiscard]] virtual mad::LocalPort port() const = 0;
  virtual Result<discover::Discovery> discover(mad::Engine& engine) = 0;
};

}  // namespace ibshare::runner
