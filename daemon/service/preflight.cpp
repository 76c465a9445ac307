#include "service/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ibshare::service {
namespace {

Finding blocker(std::string id, std::string what, std::string remedy) {
  return {std::move(id), Severity::error, {{}, std::move(what), std::move(remedy)}, true};
}

bool all_pinned(const policy::Policy& policy) {
  return std::all_of(policy.tenants.begin() + 1, policy.tenants.end(),
                     [](const policy::Tenant& tenant) { return tenant.sl.has_value(); });
}

}  // namespace

std::string some_ports(const Fabric& fabric, const std::vector<PortId>& ports) {
  constexpr std::size_t named = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(named, ports.size()); ++i) {
    text += (i == 0 ? "" : ", ") + fabric.name(ports[i]);
  }
  return ports.size() > named ? fmt::format("{} and {} more", text, ports.size() - named) : text;
}

Findings check_manager(const wire::Manager& manager, const Config& config) {
  if (!config.plugin) {
    return {{"manager-unchecked",
             Severity::note,
             {{},
              "without the plugin, the subnet manager's options cannot be checked",
              "see that QoS is on, its congestion control is off, and its routing does not choose lanes"}}};
  }
  Findings found;
  if (!manager.qos) {
    found.push_back(
        blocker("qos-off", "OpenSM runs with 'qos FALSE'", "set 'qos TRUE' in opensm.conf and restart it"));
  }
  if (manager.congestion_control) {
    found.push_back(
        blocker("manager-sets-cc",
                "OpenSM runs with 'congestion_control TRUE' and would overwrite the tenants' settings",
                "set 'congestion_control FALSE' in opensm.conf and restart it"));
  }
  if (manager.engine_owns_lanes) {
    found.push_back(blocker(
        "engine-owns-lanes",
        fmt::format(
            "the routing engine {} chooses SLs or lanes, and remapping them could deadlock the fabric",
            manager.routing_engine),
        "set routing_engine to ftree, updn, dnup or minhop"));
  }
  if (!manager.collector_error.empty()) {
    found.push_back({"no-counters",
                     Severity::error,
                     {{}, "the plugin cannot read counters: " + manager.collector_error}});
  }
  if (!manager.cache_error.empty()) {
    found.push_back({"plugin-cache",
                     Severity::warning,
                     {{}, "the plugin cannot keep its copy of the tables: " + manager.cache_error}});
  }
  return found;
}

Findings check_deployment(const Deployment& deployment, const wire::Manager& manager, const Config& config) {
  Findings found;
  const Survey& survey = deployment.site->survey;
  if (!survey.unanswered.empty()) {
    found.push_back({"ports-unanswered",
                     Severity::error,
                     {{},
                      "no answer from " + some_ports(deployment.subnet.fabric, survey.unanswered),
                      "check those devices, and the key files if the subnet has an M_Key"}});
  }
  if (!deployment.plan.overbooked.empty()) {
    const plan::Overbooking& worst = deployment.plan.overbooked.front();
    found.push_back(
        {"overbooked",
         Severity::error,
         {{},
          fmt::format("guarantees no longer fit and have shrunk in proportion; the worst link is {}, "
                      "with {:.4g} Gb/s promised of {:.4g}",
                      deployment.subnet.fabric.name(worst.port), worst.promised, worst.capacity),
          "repair the failed links, or lower the guarantees"}});
  }
  const bool has_standby = !manager.other_managers.empty() || survey.managers.size() > 1;
  if (has_standby && !config.observe && !config.shared_state && !all_pinned(deployment.policy)) {
    found.push_back(
        {"failover-moves-sls",
         Severity::warning,
         {{},
          "there is a standby subnet manager, and the daemon beside it could give tenants other SLs",
          "put the state directory on shared storage and set 'shared_state: true', or pin every 'sl'"}});
  }
  return found;
}

}  // namespace ibshare::service
