#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "control/model.hpp"
#include "control/report.hpp"

// Says what a plan and the controller's report mean for an operator. No I/O and no clock.
namespace ibshare::insight {

// A fabric at one moment. It owns nothing.
struct Scene {
  control::Model model;
  const Settings& settings;                 // the plan's, as the loop has tuned them
  const control::Report* report = nullptr;  // null without recent counters
  bool enforcing = true;                    // the settings are being written
  bool cc_allowed = true;                   // false where the operator has turned it off

  [[nodiscard]] const Fabric& fabric() const { return model.subnet.fabric; }
  [[nodiscard]] const std::string& name(TenantId tenant) const { return model.policy.tenants[tenant].name; }
  [[nodiscard]] Gbps capacity(PortId port) const { return fabric()[port].link.gbps(); }
  // Jitter in when a counter is read can make a full link seem more than full.
  [[nodiscard]] Gbps at_most_full(PortId port, Gbps measured) const {
    return std::min(measured, capacity(port));
  }
  [[nodiscard]] std::span<const control::RootReport> roots() const;
  [[nodiscard]] std::span<const control::SenderReport> senders() const;
  // All unknown without a report.
  [[nodiscard]] control::TenantReport measured(TenantId tenant) const;
  // Null where the tenant's routes do not cross the link.
  [[nodiscard]] const plan::Claim* claim(PortId port, TenantId tenant) const;
  // On its tightest link.
  [[nodiscard]] Gbps guarantee(TenantId tenant) const;
  // Whether `inner` is `outer` or is nested in it.
  [[nodiscard]] bool within(TenantId inner, TenantId outer) const;
};

// The description, or the GUID where there is none. Safe to print, like all the names here.
std::string node_name(const Node& node);
// "leaf3/17 -> spine1"
std::string link_name(const Fabric& fabric, PortId port);

// "a, b, c and 4 more"
std::string some_of(std::span<const std::string> names);
std::string some_ports(const Fabric& fabric, std::span<const PortId> ports);
std::string some_tenants(const Scene& scene, std::span<const TenantId> tenants);

}  // namespace ibshare::insight
