#include <algorithm>

#include "api/queries.hpp"
#include "api/tenant_spec.hpp"

namespace ibshare::api {
namespace {

constexpr std::size_t max_member_warnings = 20;

// Null where there is no plan or no measurement yet.
Json tenant_json(const Status& status, TenantId id, const plan::SlAssignment& sls,
                 const intent::AddedTenant* added) {
  static const plan::TenantPlan unplanned;
  const policy::Policy& policy = *status.intent->policy;
  const policy::Tenant& tenant = policy.tenants[id];
  const plan::TenantPlan& plan = status.deployment ? status.deployment->plan.tenants[id] : unplanned;
  const control::TenantReport measured = status.measured(id);
  const bool crosses = plan.tightest_link != no_port;
  const auto link = [&](PortId port) { return port == no_port ? Json() : port_json(status.fabric(), port); };
  // Not as nested lists, which take twice as long for thousands of tenants.
  return Json::object_t{
      {"name", tenant.name},
      {"sl", status.deployment           ? Json(plan.sl)
             : sls.contains(tenant.name) ? Json(sls.at(tenant.name))
                                         : Json()},
      {"ports", status.deployment ? status.deployment->members.ports[id].size() : 0},
      {"gbps", or_null(measured.gbps)},
      {"gbps_range", range_json(measured.range)},
      {"parent", tenant.parent ? Json(policy.tenants[*tenant.parent].name) : Json()},
      {"weight", tenant.weight},
      {"min_share", tenant.min_share},
      {"min_gbps", tenant.min_gbps},
      {"min_per_port_gbps", tenant.min_per_port},
      {"max_gbps", or_null(tenant.max)},
      {"max_per_port_gbps", or_null(tenant.max_per_port)},
      {"share_asked", crosses ? Json(plan.share_asked) : Json()},
      {"share_programmed", crosses ? Json(plan.share_programmed) : Json()},
      {"tightest_link", link(plan.tightest_link)},
      {"enforcement", status.deployment ? Json(to_string(plan.enforcement)) : Json()},
      {"guarantee_held", status.deployment ? or_null(plan::guarantee_held(*status.deployment, id)) : Json()},
      {"reason", plan.reason},
      {"notes", plan.notes},
      {"wrong_sl", or_null(measured.wrong_sl)},
      {"sl_unknown", measured.sl_unseen},
      {"outside_gbps", or_null(measured.outside)},
      {"guarantee_broken_at", link(measured.guarantee_broken_at.value_or(no_port))},
      {"added", added != nullptr},
      {"expires", added != nullptr ? or_null(added->expires) : Json()}};
}

// What a list of tenants says beyond the status.
Json with_terms(Json json, const Status& status, TenantId id, const intent::AddedTenant* added) {
  Json members = Json::array();
  for (const policy::Member& member : status.intent->policy->tenants[id].members)
    members.push_back(member.text);
  json["members"] = std::move(members);
  json["revision"] = added != nullptr ? added->revision : status.intent->generation.revision;
  json["user"] = added != nullptr ? added->user : status.intent->generation.user;
  json["spec"] = added != nullptr ? spec_json(*added) : Json();
  return json;
}

Json tenants_json(const Status& status, bool terms) {
  const auto& tenants = status.intent->policy->tenants;
  const plan::SlAssignment sls = status.intent->sls();
  std::map<std::string, const intent::AddedTenant*> added;
  for (const intent::AddedTenant& tenant : status.intent->added) added[tenant.full_name()] = &tenant;
  Json::array_t list;
  for (const TenantId id : tenants.ids()) {
    Json json = tenant_json(status, id, sls, added[tenants[id].name]);
    list.push_back(terms ? with_terms(std::move(json), status, id, added[tenants[id].name])
                         : std::move(json));
  }
  // The default tenant goes last.
  std::rotate(list.begin(), list.begin() + 1, list.end());
  return list;
}

Json manager_json(const Status& status) {
  if (!status.manager) return nullptr;
  return {{"state", to_string(status.manager->state)},
          {"version", status.manager->version},
          {"port_guid", ibshare::to_string(status.manager->port_guid)},
          {"routing_engine", status.manager->routing_engine},
          {"other_managers", status.manager->other_managers.size()},
          {"plugin", status.config->plugin}};
}

Json fabric_json(const Status& status) {
  if (!status.deployment) return nullptr;
  const Fabric& fabric = status.fabric();
  const Capabilities& offered = status.deployment->subnet.survey.capabilities;
  const auto linked_with_cc = [&](PortId port) { return fabric[port].linked() && offered[port].cc; };
  return {{"switches", fabric.switches().size()},
          {"host_ports", fabric.host_ports().size()},
          {"linked_ports", std::ranges::count_if(fabric.ports(), &Port::linked)},
          {"ports_with_lanes", std::ranges::count_if(offered, &PortCapabilities::has_lanes)},
          {"adaptive_routing", status.deployment->subnet.survey.adaptive},
          {"ports_with_rate_limiters", std::ranges::count_if(offered, &PortCapabilities::rate_limits)},
          {"ports_with_cc", std::ranges::count_if(offered.ids(), linked_with_cc)}};
}

}  // namespace

Result<Json> status_query(const Query& query) {
  const Status& status = query.status;
  Findings findings = status.findings;
  if (status.deployment) {
    const std::vector<Error>& warnings = status.deployment->members.warnings;
    for (std::size_t i = 0; i < std::min(warnings.size(), max_member_warnings); ++i) {
      findings.push_back(finding(Stage::policy, Severity::warning, "members", warnings[i]));
    }
  }
  return Json{{"generation", status.intent->generation.number},
              {"revision", status.intent->revision},
              {"state", to_string(status.state)},
              {"policy_file", status.intent->generation.policy.file},
              {"writing", status.writing},
              {"manager", manager_json(status)},
              {"fabric", fabric_json(status)},
              {"findings", findings_json(findings)},
              {"writer",
               {{"mads", status.writer.mads.sent},
                {"sets", status.writer.mads.sets},
                {"timeouts", status.writer.mads.timeouts},
                {"ports_written", status.writer.ports_written},
                {"ports_unconfirmed", status.sync->unconfirmed.size()},
                {"drift", status.writer.drifted_ports}}},
              {"collector",
               {{"period_s", seconds(status.config->period)},
                {"sweeps", status.collector.sweeps},
                {"mads", status.collector.mads},
                {"timeouts", status.collector.timeouts},
                {"last_sweep_s", seconds(status.collector.last_sweep_took)},
                {"last_step_s", seconds(status.collector.last_step_took)}}},
              // Last, since an ordered object copies its values as it grows, here and in the client.
              {"tenants", tenants_json(status, false)}};
}

Result<Json> tenants_query(const Query& query) {
  const Status& status = query.status;
  return Json{{"revision", status.intent->revision},
              {"managing", status.intent->generation.managing && !status.config->observe},
              {"tenants", tenants_json(status, true)}};
}

Result<Json> tenant_query(const Query& query) {
  const intent::Intent& intent = *query.status.intent;
  IBSHARE_TRY(id, requested_tenant(query));
  const auto found =
      std::ranges::find(intent.added, intent.policy->tenants[id].name, &intent::AddedTenant::full_name);
  const intent::AddedTenant* added = found != intent.added.end() ? &*found : nullptr;
  return with_terms(tenant_json(query.status, id, intent.sls(), added), query.status, id, added);
}

}  // namespace ibshare::api
