#include "reconcile/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabric/names.hpp"

namespace ibshare::reconcile {
namespace {

Finding blocker(std::string id, std::string what, std::string remedy, Stage stage = Stage::manager) {
  return {stage, Severity::error, std::move(id), std::move(what), std::move(remedy), {}, {}, true};
}

bool all_pinned(const policy::Policy& policy) {
  return std::all_of(policy.tenants.begin() + 1, policy.tenants.end(),
                     [](const policy::Tenant& tenant) { return tenant.sl.has_value(); });
}

void check_limiters(const Subnet& subnet, const Config& config, Findings& found) {
  const auto warn = [&](const char* id, std::string what, const char* remedy) {
    found.push_back({Stage::capabilities, Severity::warning, id, std::move(what), remedy});
  };
  const Survey& survey = subnet.survey;
  if (!survey.limits_rejected.empty()) {
    warn("limits-rejected",
         "rate limits were refused or not kept by " + some_ports(subnet.fabric, survey.limits_rejected) +
             ", so the plan does without",
         "check the firmware and the M_Key, and restart ibshared to try again");
  }
  if (!survey.limits_overwritten.empty()) {
    return warn("limits-overwritten",
                "another writer has changed the rate limits of " +
                    some_ports(subnet.fabric, survey.limits_overwritten) + ", so no limiter is used any more",
                "turn off the subnet manager's enhanced_qos_policy_file and restart ibshared, or set "
                "'rate_limiters: false'");
  }
  if (!config.rate_limiters) return;
  std::vector<PortId> lacking = subnet.fabric.host_ports();
  std::erase_if(lacking, [&](PortId port) {
    return subnet.offer(port).rate_limits || std::ranges::binary_search(survey.limits_rejected, port) ||
           std::ranges::binary_search(survey.unanswered, port);
  });
  if (lacking.empty()) return;
  found.push_back({Stage::capabilities, Severity::note, "no-limiters",
                   "no rate limiters are offered by " + some_ports(subnet.fabric, lacking)});
}

void check_path_records(const Deployment& deployment, const wire::Manager& manager, const Config& config,
                        Findings& found) {
  for (const TenantId id : deployment.policy.tenants.ids()) {
    if (deployment.members.served[id].empty()) continue;
    const std::string& name = deployment.policy.tenants[id].name;
    if (!config.plugin && config.qos_policy_file.empty()) {
      found.push_back({Stage::manager,
                       Severity::warning,
                       "no-path-records",
                       fmt::format("without the plugin, nothing gives path records the SL of {}", name),
                       "set 'qos_policy_file' in ibshared's configuration, and the same in the manager's",
                       {id}});
    }
    const auto manages = [&](PortId port) {
      return deployment.subnet.fabric[port].guid == manager.port_guid;
    };
    if (std::ranges::any_of(deployment.members.ports[id], manages)) {
      found.push_back(
          {Stage::manager,
           Severity::warning,
           "manager-on-server",
           fmt::format("the subnet manager runs on a server of {}, and paths towards it keep their old SL",
                       name),
           "run it on another port, or give that server's connections the SL in their own settings",
           {id}});
    }
  }
}

}  // namespace

Findings check_manager(const wire::Manager& manager, const Config& config) {
  if (!config.plugin) {
    return {{Stage::manager, Severity::note, "manager-unchecked",
             "without the plugin, the subnet manager's options cannot be checked",
             "see that its congestion control is off and its routing does not choose lanes; modes.md has a "
             "set-up"}};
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
                "set 'congestion_control FALSE' in opensm.conf and restart it", Stage::cc));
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
    found.push_back({Stage::counters, Severity::error, "no-counters",
                     "the plugin cannot read counters: " + manager.collector_error});
  }
  if (!manager.cache_error.empty()) {
    found.push_back({Stage::manager, Severity::warning, "plugin-cache",
                     "the plugin cannot keep its copy of the tables: " + manager.cache_error});
  }
  return found;
}

Findings check_activity(discover::Activity activity) {
  using discover::Activity;
  if (activity == Activity::quiet) return {};
  if (activity == Activity::silent) {
    return {{Stage::manager, Severity::warning, "manager-silent",
             "no master subnet manager answers, and the next one may write its own tables",
             "see 'sminfo'; until then ibshared goes on as before"}};
  }
  const bool restarted = activity == Activity::restarted;
  return {{Stage::manager, restarted ? Severity::warning : Severity::note,
           restarted ? "manager-restarted" : "manager-sweeping",
           fmt::format("the subnet manager {}, and may be writing its own tables",
                       restarted ? "has restarted or changed" : "is sweeping"),
           "ibshared repairs them, guaranteed tenants' ports first; modes.md says how to prevent it"}};
}

Findings check_deployment(const Deployment& deployment, const wire::Manager& manager, const Config& config) {
  Findings found;
  const Survey& survey = deployment.site->survey;
  if (!survey.unanswered.empty()) {
    found.push_back({Stage::capabilities, Severity::error, "ports-unanswered",
                     "no answer from " + some_ports(deployment.subnet.fabric, survey.unanswered),
                     "check those devices, and the key files if the subnet has an M_Key"});
  }
  if (!survey.one_map.empty()) {
    found.push_back(
        {Stage::capabilities, Severity::warning, "one-sl2vl-map",
         "only SLs choose lanes on " + some_ports(deployment.subnet.fabric, survey.one_map) +
             ", since the switch keeps one SL2VL map for all inputs",
         "start jobs on their tenant's SL ('ibshare env'); 'lanes_by_input: false' spares the attempt"});
  }
  if (!survey.cc_rejected.empty()) {
    found.push_back({Stage::cc, Severity::warning, "cc-rejected",
                     "congestion control settings were not kept by " +
                         some_ports(deployment.subnet.fabric, survey.cc_rejected) +
                         ", so the plan does without",
                     "check the firmware and the CC_Key, and restart ibshared to try again"});
  }
  check_limiters(deployment.subnet, config, found);
  if (!deployment.plan.overbooked.empty()) {
    const plan::Overbooking& worst = deployment.plan.overbooked.front();
    found.push_back(
        {Stage::guarantees, Severity::error, "overbooked",
         fmt::format("guarantees no longer fit and have shrunk in proportion; the worst link is {}, "
                     "with {:.4g} Gb/s promised of {:.4g}",
                     deployment.subnet.fabric.name(worst.port), worst.promised, worst.capacity),
         "repair the failed links, or lower the guarantees"});
  }
  check_path_records(deployment, manager, config, found);
  const bool has_standby = !manager.other_managers.empty() || survey.managers.size() > 1;
  if (has_standby && !config.observe && !config.shared_state && !all_pinned(deployment.policy)) {
    found.push_back(
        {Stage::manager, Severity::warning, "failover-moves-sls",
         "there is a standby subnet manager, and the daemon beside it could give tenants other SLs",
         "put the state directory on shared storage and set 'shared_state: true', or pin every 'sl'"});
  }
  if (has_standby && !config.observe && !config.shared_state && config.rate_limiters) {
    found.push_back({Stage::manager, Severity::warning, "failover-keeps-limits",
                     "there is a standby subnet manager, and a daemon beside it would take our rate limits "
                     "for the site's own",
                     "put the state directory on shared storage and set 'shared_state: true'"});
  }
  return found;
}

Findings check_sync(const apply::SyncReport& report, const Fabric& fabric, const Config& config) {
  Findings found;
  if (report.error)
    found.push_back(finding(Stage::tables, Severity::error, "originals-not-saved", *report.error));
  if (!report.in_sync()) {
    const auto name = [&](const apply::Unconfirmed& each) { return fabric.name(each.port); };
    found.push_back({Stage::tables, Severity::error, "ports-unconfirmed",
                     fmt::format("not confirmed by {} ({})", name_a_few(std::span(report.unconfirmed), name),
                                 to_string(report.unconfirmed.front().why)),
                     "ibshared keeps trying; check those devices, and the key files if the subnet has keys"});
  }
  if (!report.site_limited.empty()) {
    found.push_back(
        {Stage::tables, Severity::note, "ports-already-limited",
         "rate limits were found on " + some_ports(fabric, report.site_limited) + ", and are never raised"});
  }
  if (!report.stranded.empty()) {
    found.push_back(
        {Stage::cc, Severity::warning, "cc-left-behind",
         "earlier congestion control settings, which may throttle, are still on " +
             some_ports(fabric, report.stranded),
         config.cc
             ? "they no longer offer it; check their firmware and the CC_Key, and restart ibshared"
             : "to remove them, run 'ibshare restore' with '--cc auto', and then go back to '--cc off'"});
  }
  return found;
}

}  // namespace ibshare::reconcile
