#pragma once

#include <span>

#include "plan/lanes.hpp"
#include "plan/plan.hpp"
#include "plan/site_lanes.hpp"

namespace ibshare::plan {

// A tenant that may send across a link, and how its traffic gets there. plan_link() makes a Claim of each.
struct Crossing {
  TenantId tenant{};
  Gbps guarantee = 0;              // at least the sum of those of the tenants nested in it
  std::uint16_t from_afar = 0;     // its senders on other switches
  std::uint8_t by_input = 0;       // those on this switch whose input port tells that the traffic is its
  std::uint8_t by_sl = 0;          // those on this switch where only the SL does
  bool from_served = false;        // ports that it serves send across
  std::uint8_t served_inputs = 0;  // those of them on this switch, which are also counted above
  auto operator<=>(const Crossing&) const = default;
};

// Everything that one port's plan depends on, besides the policy and the SLs.
struct LinkSituation {
  Gbps capacity = 0;
  PortCapabilities port;
  bool cc_divides = false;
  std::vector<Crossing> crossings;
  // The switch's ports on which one tenant alone sends.
  std::vector<std::pair<std::uint8_t, TenantId>> inputs;
  std::uint8_t trunks = 0;  // the inputs from other switches
  bool adaptive = false;    // routing is, so the control loop can only guess who crosses it
  bool trunk = false;       // it joins two switches
  bool open = false;        // hosts in no tenant may send across it
  bool adapter = false;     // it leaves a host
  // Inputs on which that tenant's SL is an exception, since it serves the host there.
  std::vector<std::pair<std::uint8_t, TenantId>> served_inputs;
  const std::vector<SiteLane>* site_lanes = nullptr;
  bool operator==(const LinkSituation&) const = default;
};

// `has_own_ports` is false for a tenant whose ports all belong to tenants nested in it.
LinkPlan plan_link(const LinkSituation& link, const policy::Policy& policy, const ByTenant<Sl>& sls,
                   const ByTenant<bool>& has_own_ports);

}  // namespace ibshare::plan
