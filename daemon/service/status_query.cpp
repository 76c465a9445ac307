#include <algorithm>

#include "service/json.hpp"
#include "service/queries.hpp"

namespace ibshare::service {
namespace {

constexpr std::size_t max_member_warnings = 20;

Json port_or_null(const Fabric& fabric, std::optional<PortId> port) {
  return port.value_or(no_port) == no_port ? Json() : port_json(fabric, *port);
}

// Every key is there from the start, null where there is no plan or no measurement yet.
Json asked_of(const policy::Policy& policy, TenantId id) {
  const policy::Tenant& tenant = policy.tenants[id];
  return {{"name", tenant.name},
          {"sl", nullptr},
          {"ports", 0},
          {"gbps", nullptr},
          {"parent", tenant.parent ? Json(policy.tenants[*tenant.parent].name) : Json()},
          {"weight", tenant.weight},
          {"min_share", tenant.min_share},
          {"min_gbps", tenant.min_gbps},
          {"min_per_port_gbps", tenant.min_per_port},
          {"max_per_port_gbps", or_null(tenant.max_per_port)},
          {"share_asked", nullptr},
          {"share_programmed", nullptr},
          {"tightest_link", nullptr},
          {"enforcement", nullptr},
          {"reason", ""},
          {"notes", Json::array()},
          {"wrong_sl", nullptr},
          {"guarantee_broken_at", nullptr},
          {"added", false},
          {"expires", nullptr}};
}

void add_plan_and_report(const View& view, TenantId id, Json& json) {
  const Fabric& fabric = view.deployment->subnet.fabric;
  const plan::TenantPlan& plan = view.deployment->plan.tenants[id];
  json["sl"] = plan.sl;
  json["ports"] = view.deployment->members.ports[id].size();
  if (plan.tightest_link != no_port) {
    json["share_asked"] = plan.share_asked;
    json["share_programmed"] = plan.share_programmed;
    json["tightest_link"] = port_json(fabric, plan.tightest_link);
  }
  json["enforcement"] = to_string(plan.enforcement);
  json["reason"] = plan.reason;
  json["notes"] = plan.notes;

  const control::Report report = *view.controller->report();
  if (!view.measuring || raw(id) >= report.tenants.size()) return;
  json["gbps"] = or_null(report.tenants[id].gbps);
  json["wrong_sl"] = or_null(report.tenants[id].wrong_sl);
  json["guarantee_broken_at"] = port_or_null(fabric, report.tenants[id].guarantee_broken_at);
}

Json tenants_json(const View& view) {
  const policy::Policy& policy = view.registry.policy();
  const plan::SlAssignment sls = view.registry.sls();
  std::map<std::string, const AddedTenant*> added;
  for (const AddedTenant& tenant : view.registry.added()) added[tenant.full_name()] = &tenant;

  Json::array_t list;
  for (const TenantId id : policy.tenants.ids()) {
    const std::string& name = policy.tenants[id].name;
    Json& json = list.emplace_back(asked_of(policy, id));
    if (sls.contains(name)) json["sl"] = sls.at(name);
    if (view.deployment != nullptr) add_plan_and_report(view, id, json);
    if (!added.contains(name)) continue;
    json["added"] = true;
    json["expires"] = or_null(added.at(name)->expires);
  }
  // The default tenant goes last.
  std::rotate(list.begin(), list.begin() + 1, list.end());
  return list;
}

Json manager_json(const View& view) {
  if (view.manager == nullptr) return nullptr;
  return {{"state", to_string(view.manager->state)},
          {"version", view.manager->version},
          {"port_guid", ibshare::to_string(view.manager->port_guid)},
          {"routing_engine", view.manager->routing_engine},
          {"other_managers", view.manager->other_managers.size()},
          {"plugin", view.config.plugin}};
}

Json fabric_json(const View& view) {
  if (view.deployment == nullptr) return nullptr;
  const Fabric& fabric = view.deployment->subnet.fabric;
  const Capabilities& offered = view.deployment->subnet.survey.capabilities;
  const auto linked_with_cc = [&](PortId port) { return fabric[port].linked() && offered[port].cc; };
  return {{"switches", fabric.switches().size()},
          {"host_ports", fabric.host_ports().size()},
          {"linked_ports", std::ranges::count_if(fabric.ports(), &Port::linked)},
          {"ports_with_lanes", std::ranges::count_if(offered, &PortCapabilities::has_lanes)},
          {"ports_with_cc", std::ranges::count_if(offered.ids(), linked_with_cc)}};
}

}  // namespace

Answer<Json> status_query(const View& view, const Json& /*request*/) {
  Findings findings = view.findings;
  if (view.deployment != nullptr) {
    const std::vector<Error>& warnings = view.deployment->members.warnings;
    for (std::size_t i = 0; i < std::min(warnings.size(), max_member_warnings); ++i) {
      findings.push_back({"members", Severity::warning, warnings[i]});
    }
  }
  return Json{{"generation", view.registry.generation().number},
              {"state", to_string(view.state)},
              {"tenants", tenants_json(view)},
              {"policy_file", view.registry.generation().policy.file},
              {"writing", view.writing},
              {"manager", manager_json(view)},
              {"fabric", fabric_json(view)},
              {"findings", findings_json(findings)},
              {"writer",
               {{"mads", view.writer.mads.sent},
                {"sets", view.writer.mads.sets},
                {"timeouts", view.writer.mads.timeouts},
                {"ports_written", view.writer.ports_written},
                {"ports_unconfirmed", view.unconfirmed.size()},
                {"drift", view.writer.drifted_ports}}},
              {"collector",
               {{"period_s", seconds(view.config.period)},
                {"sweeps", view.collector.sweeps},
                {"mads", view.collector.mads},
                {"timeouts", view.collector.timeouts},
                {"last_sweep_s", seconds(view.collector.last_sweep_took)},
                {"last_step_s", seconds(view.collector.last_step_took)}}}};
}

}  // namespace ibshare::service
