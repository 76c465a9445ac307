#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/allocation.hpp"

// The policy's rule as linear programs, solved by GLPK. It takes the allocator's input types and shares none
// of its code, so that an error there cannot move the yardstick too. Throws where it finds no answer.
namespace ibshare::testing {

struct Contender {
  double weight = 1;
  Gbps guarantee = 0;
  Gbps demand = 0;
  std::vector<plan::Sender::Use> uses;
};

// Lexicographic max-min over all links at once: raises the level as far as it goes, fixes whoever stops it,
// and repeats. The guarantees must fit.
std::vector<Gbps> max_min_rates(std::span<const Contender> contenders, std::span<const Gbps> capacities);

struct IdealRate {
  Gbps rate = 0;
  std::optional<std::size_t> bottleneck;  // the link that holds it below its demand
};

// For nested tenants with several senders, which no single level orders. Each link is divided by
// max_min_rates() from the outermost tenants down to the senders, until no link changes another's demands.
std::vector<IdealRate> ideal_rates(const policy::Policy& policy, std::span<const plan::SharedLink> links,
                                   std::span<const plan::Sender> senders);

}  // namespace ibshare::testing
