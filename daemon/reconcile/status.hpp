#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "control/report.hpp"
#include "fabric/finding.hpp"
#include "plan/deployment.hpp"

namespace ibshare {

struct RateSample {
  double unix_time = 0;
  Gbps gbps = 0;
};

// All that is known at one moment. Nothing in it changes once it is published, so any thread may read it.
struct Status {
  // Of a plan that nothing has measured or tuned.
  static Status of(const std::shared_ptr<const Deployment>& planned) {
    return {.deployment = planned, .settings{planned, &planned->plan.settings}};
  }

  std::shared_ptr<const Deployment> deployment;   // null until there is a plan, and so are the settings
  std::shared_ptr<const Settings> settings;       // the plan's, as the loop has tuned them
  std::shared_ptr<const control::Report> report;  // null without recent counters
  bool writing = true;                            // the settings are being written, not only worked out
  bool cc_allowed = true;                         // false where the operator has turned it off

  // These need a deployment.
  [[nodiscard]] const Fabric& fabric() const { return deployment->subnet.fabric; }
  [[nodiscard]] const std::string& name(TenantId tenant) const {
    return deployment->policy.tenants[tenant].name;
  }
  [[nodiscard]] Gbps capacity(PortId port) const { return fabric()[port].link.gbps(); }
  // Jitter in when a counter is read can make a full link seem more than full.
  [[nodiscard]] Gbps at_most_full(PortId port, Gbps measured) const {
    return std::min(measured, capacity(port));
  }
  [[nodiscard]] std::span<const control::RootReport> roots() const {
    return report ? report->roots : std::span<const control::RootReport>();
  }
  [[nodiscard]] std::span<const control::SenderReport> senders() const {
    return report ? report->senders : std::span<const control::SenderReport>();
  }
  // All unknown without a report.
  [[nodiscard]] control::TenantReport measured(TenantId tenant) const {
    return report && raw(tenant) < report->tenants.size() ? report->tenants[tenant] : control::TenantReport();
  }
  // Null where the tenant's routes do not cross the link.
  [[nodiscard]] const plan::Claim* claim(PortId port, TenantId tenant) const {
    return port != no_port && deployment->plan.links[port] ? deployment->plan.links[port]->find(tenant)
                                                           : nullptr;
  }
  // On its tightest link.
  [[nodiscard]] Gbps guarantee(TenantId tenant) const {
    const plan::Claim* tightest = claim(deployment->plan.tenants[tenant].tightest_link, tenant);
    return tightest != nullptr ? tightest->guarantee : 0;
  }
  // Whether `inner` is `outer` or is nested in it.
  [[nodiscard]] bool within(TenantId inner, TenantId outer) const {
    const auto parent = deployment->policy.tenants[inner].parent;
    return inner == outer || (parent && within(*parent, outer));
  }
};

}  // namespace ibshare
