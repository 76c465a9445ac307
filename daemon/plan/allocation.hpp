#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/tenant_tree.hpp"

namespace ibshare::plan {

struct SharedLink {
  Gbps capacity = 0;
  TenantTree::Guarantees guarantees;
};

// A sender is throttled as a whole, so its traffic keeps its proportions across the links that it uses.
struct Sender {
  struct Use {
    std::size_t link = 0;
    double fraction = 1;  // of the sender's rate; above 0
  };
  TenantId tenant{};
  Gbps demand = 0;  // finite: at most its line rate and its cap
  std::vector<Use> uses;
};

struct Grant {
  Gbps rate = 0;
  std::optional<std::size_t> bottleneck;  // the link that holds it below its demand
  std::vector<Gbps> offers;               // for each use, the sender's rate at that link's ShareTree offer
};

// Weighted max-min rates: every link is divided as ShareTree does, given what the other links let through.
std::vector<Grant> allocate(const policy::Policy& policy, std::span<const SharedLink> links,
                            std::span<const Sender> senders);

}  // namespace ibshare::plan
