#pragma once

#include "plan/deployment.hpp"
#include "plan/link_plan.hpp"

// The steps of deploy(), in order. Each fills in a part of `next.plan`. `base` is an earlier deployment for
// the same subnet, or null.
namespace ibshare::plan {

// Finds the links that each tenant may cross. Reads the forwarding tables once for each set of members that
// `base` does not have.
void find_footprints(Deployment& next, const Deployment* base);

// Pins first, then each tenant's previous SL, then free SLs in order. When none is free, a tenant shares the
// SL where it does least harm. An account, which is a tenant with no ports of its own, is only lent an SL,
// and has 0 when there is none to lend.
Result<> assign_sls(Deployment& next, const SlAssignment& previous);

// Takes over the plans of the links that no changed tenant crosses, and returns the linked ports that are
// left. If tenants were only added, also takes over the verdicts on the others.
std::vector<PortId> carry_over(Deployment& next, const Deployment* base);

// For each of those ports, the tenants with a route between two members across it, in policy order.
std::vector<std::vector<Crossing>> find_crossings(const Deployment& next, std::span<const PortId> ports);
// Adds to the crossings how each tenant's traffic reaches the port.
void count_inputs(const Deployment& next, PortId port, LinkSituation& link);
// Strays are hosts in no tenant. Two of them may send to each other across any trunk.
inline bool has_strays(const Deployment& next) {
  return next.members.ports[policy::default_tenant].size() > 1;
}
void plan_links(Deployment& next, std::span<const PortId> ports, const Settings& before);

// Each tenant's tightest link, headroom and enforcement, and the overbooked links.
void assess(Deployment& next, std::span<const PortId> changed);

// Builds adapter settings for the ports of tenants whose timer or cap is new.
void plan_cc(Deployment& next, const Deployment* base, const Settings& before);

}  // namespace ibshare::plan
