#pragma once

#include "lab/runner/run.hpp"

namespace ibshare::testing {

// How near a run came to the ideal rates, which linear programs work out from the true flows and routes.
struct Score {
  // The worst tenant's miss, where 1 is the tolerance: 5% of its ideal or 1.5 points of a link, whichever is
  // more, and for a tenant that rests on its guarantee up to 5 points above.
  double error = 0;
  std::string worst_tenant;
  double guarantee = 1;    // the least part of a guarantee that was delivered
  double utilisation = 1;  // of the emptiest bottleneck
  double sets_a_period = 0;
  double misplaced = 0;  // half the sum over tenants of |part of all traffic - ideal part|
  ByTenant<Gbps> sent;
  // A guarantee promises that a sender is held back only by a link on which its tenant has that much. This is
  // the least part of it, over the tenant's senders, on the best link of each one's path.
  ByTenant<double> promise;

  [[nodiscard]] bool passed() const { return error <= 1 && guarantee >= 0.99 && utilisation >= 0.95; }
};

Score score(const lab::Scenario& scenario, const lab::Outcome& outcome);

}  // namespace ibshare::testing
