#pragma once

#include <algorithm>
#include <span>

#include "control/adjustments.hpp"
#include "control/sender_memory.hpp"
#include "plan/allocation.hpp"

namespace ibshare::control {

// One period's flows against its roots. `senders`, `grants` and `allowances` run parallel to `flows`, and
// `users` to `roots`; a sender's uses index the roots.
struct Contention {
  struct User {
    std::size_t flow = 0;
    std::size_t use = 0;
  };

  Contention(const Deployment& model, std::span<const Flow> all_flows, std::vector<Root> all_roots,
             bool again);

  // Fills in the grants and allowances. A sender that wants no more asks for what it sends.
  void allocate(const Deployment& model, std::span<SenderMemory* const> memories);

  [[nodiscard]] double fraction(User user) const { return senders[user.flow].uses[user.use].fraction; }

  // Its flow splits, or may: part of it takes other links than this one or than its other roots.
  [[nodiscard]] bool scatters(User user) const {
    return flows[user.flow].guessed ||
           std::ranges::any_of(senders[user.flow].uses,
                               [](plan::Sender::Use use) { return use.fraction < 0.9; });
  }
  [[nodiscard]] bool meets_bursts(std::size_t flow) const {
    return std::ranges::any_of(senders[flow].uses,
                               [&](plan::Sender::Use use) { return roots[use.link].bursty; });
  }
  // The links that a flow takes on its way to a root.
  [[nodiscard]] std::vector<PortId> hops_before(User user) const;

  std::span<const Flow> flows;
  std::vector<Root> roots;
  bool replanned;  // this period was judged before, under another plan: there is nothing to learn from it
  std::vector<plan::Sender> senders;
  std::vector<std::vector<User>> users;
  std::vector<plan::Grant> grants;
  std::vector<Gbps> allowances;  // the most that a flow may send under its tenant's caps; else unlimited
  std::vector<bool> binding;     // by root: it is some sender's bottleneck
};

// What the tenant was promised on that root.
Gbps guarantee_at(const Deployment& model, const Root& root, TenantId tenant);

// A little more, since CC's ripple leaves a link idle for a percent or so, and a rate scatters around its
// aim.
Gbps aim_at(const Deployment& model, const Root& root, TenantId tenant);

// The lanes that a flow takes on a link: those of the SLs that it was seen on, or else of `unseen`, which by
// default is its tenant's.
std::bitset<sl_count> lanes_of(const Deployment& model, const Flow& flow, PortId link,
                               std::optional<Sl> unseen = {});

}  // namespace ibshare::control
