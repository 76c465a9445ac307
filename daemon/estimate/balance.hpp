#pragma once

#include <map>

#include "estimate/readings.hpp"
#include "estimate/sums.hpp"

namespace ibshare::estimate {

// Bounds whose traffic leaves the shared ports, from this: what a tenant sends, its ports receive. Ports with
// the same tenants and services are of one *kind* and are taken together, so the work grows with the policy.
class Balance {
 public:
  struct Owner {
    TenantId tenant{};
    bool served = false;  // the ports are not its members
    Range range;
    Gbps likely = 0;
  };
  // What the ports of one kind send on one SL, or on SLs that were not counted.
  struct Portion {
    std::size_t kind = 0;
    std::optional<Sl> sl;
    Gbps gbps = 0;
    std::vector<Owner> owners;  // after solve(), all whose it may be
  };

  Balance(const Deployment& model, const Readings& readings);

  // All traffic must be added, also that of ports with one tenant. Returns the index of its portion.
  std::size_t add(PortId port, std::optional<Sl> sl, Gbps gbps);
  void solve();

  [[nodiscard]] const std::vector<Portion>& portions() const { return portions_; }
  // With the tenants nested in each.
  [[nodiscard]] ByTenant<Range> totals() const;

 private:
  struct Kind {
    PortId port{};  // any of them
    Gbps sent = 0;
    Range received;
  };
  // What is taken for granted until the counters contradict it.
  struct Trust {
    bool sls = true;       // a tenant's SL carries its traffic alone
    bool members = true;   // traffic stays within its tenant, but for that to and from the default one
    bool counters = true;  // hosts receive what hosts send
  };
  // The terms of one tenant.
  struct Account {
    Sums::Terms from_members, from_served, sent_to_members, sent_to_served, at_members, at_served;
    Sums::Term members_send = 0;
    Sums::Term served_send = 0;
  };

  bool solve(Trust trust);
  void add_senders(Trust trust);
  void add_receivers(Trust trust);
  [[nodiscard]] std::vector<Owner> owners_of(const Portion& portion, Trust trust) const;
  [[nodiscard]] std::vector<TenantId> lineage(PortId port) const;

  const Deployment& model_;
  const Readings& readings_;
  std::vector<Kind> kinds_;
  ByPort<std::uint32_t> kind_of_;
  Gbps unseen_ = 0;     // the most that ports send which are idle or were never read
  bool stale_ = false;  // some port was not read this time
  std::vector<Portion> portions_;
  std::map<std::pair<std::size_t, std::optional<Sl>>, std::size_t> portion_of_;
  Sums sums_;
  Sums::Terms owners_;  // of each portion in turn
  ByTenant<Account> accounts_;
};

}  // namespace ibshare::estimate
