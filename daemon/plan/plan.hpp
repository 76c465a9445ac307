#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"
#include "plan/cc.hpp"
#include "plan/hose_counter.hpp"
#include "policy/policy.hpp"
#include "tables/table_search.hpp"

namespace ibshare::plan {

// SLs by tenant name. Kept between plans, because an open queue pair cannot follow a change.
using SlAssignment = std::map<std::string, Sl>;

// A claim is what one tenant is due on one link, and what the plan gives it there. Shares are fractions of
// the link, with every tenant that may cross it busy.
struct Claim {
  TenantId tenant{};
  Gbps guarantee = 0;     // already shrunk in proportion if the link is overbooked
  double asked = 0;       // by the policy
  double programmed = 0;  // what the tables give; a shared lane divides as asked under CC, and else by input
  // The least share that a guaranteed tenant gets, whatever the others send and on whichever SL: [0] if every
  // host is in a tenant, and [1] if some are in none.
  std::array<float, 2> assured{};
  Vl vl{};
  bool own_lane = false;
  bool sends = true;  // false where all its traffic belongs to tenants nested in it, so that `vl` is unused
};

// The plan for one transmitting port. Ports in the same situation share one.
struct LinkPlan {
  std::vector<Claim> claims;                 // sorted by tenant, so the default tenant is first
  Gbps promised = 0;                         // the guarantees' total before any shrinking
  std::shared_ptr<const LaneTables> tables;  // null where the port has no lanes to program
  std::vector<tables::LaneWish> lanes;       // what those tables were made for, in order of lane
  bool cc_divides = false;  // the port marks, and the tenants that may cross it can be throttled

  [[nodiscard]] const Claim* find(TenantId tenant) const;
};

// What holds a tenant's share on its weakest link, from strongest to weakest.
enum class Enforcement : std::uint8_t { hardware, feedback, none };
std::string_view to_string(Enforcement enforcement);

// "Resting" values are those of the plan itself, which hold until the controller adjusts them.
struct TenantPlan {
  // Its footprint is the links that routes between its members cross. It is traced only where it is needed:
  // without a min_per_port, not for the default tenant, which crosses every link, nor for one that does not
  // send, which crosses its children's.
  std::shared_ptr<const std::vector<HoseLink>> footprint;
  bool sends = false;     // it has ports that no tenant nested in it has
  bool throttled = true;  // all of those ports have CC
  bool limited = true;    // all of those ports have rate limiters
  Sl sl{};
  std::uint16_t resting_timer = 0;  // its adapters' CC timer while they meet no contention
  Gbps cap = 0;                     // for each port; infinite if there is none
  Gbps resting_cap = 0;             // the same, or an equal part of a `max` if that is less
  // The link where the tenant's all-busy share is smallest, or no_port if it crosses none.
  PortId tightest_link = no_port;
  double share_asked = 0;  // there
  double share_programmed = 0;
  // How much more could be guaranteed on every link that it may cross.
  double headroom_share = 0;
  Gbps headroom_gbps = 0;
  Enforcement enforcement = Enforcement::hardware;
  // Each is the first such link, or no_port.
  PortId weakest_link = no_port;   // with that enforcement, unless it is hardware
  PortId unheld_link = no_port;    // where nothing holds its guarantee
  PortId exposed_link = no_port;   // the same, if the others may also send on any SL
  PortId laneless_link = no_port;  // a switch port with too few lanes for its guarantee and the larger ones
  // Another tenant, with a lower cap, that sends on the same SL from one of its ports; and that port.
  std::optional<std::pair<TenantId, PortId>> capped_with;
  std::vector<Error> objections;   // to calling its guarantee held; each is also a note
  std::string reason;              // for its enforcement
  std::vector<std::string> notes;  // what else cannot be enforced, and why
};

// A link whose guarantees exceed its rate.
struct Overbooking {
  PortId port{};
  Gbps promised = 0;
  Gbps capacity = 0;
};

// How a policy is enforced on a subnet before anything is known about traffic.
struct Plan {
  SlAssignment sls;
  ByTenant<TenantPlan> tenants;
  ByPort<std::shared_ptr<const LinkPlan>> links;  // null for ports without a link
  Settings settings;
  std::vector<Overbooking> overbooked;  // worst first
  std::bitset<sl_count> found_sls;      // in use by the site, whether or not a tenant has one too
  std::bitset<sl_count> kept_sls;       // found or reserved, and no tenant's
};

}  // namespace ibshare::plan
