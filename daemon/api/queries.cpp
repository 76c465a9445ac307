#include "api/queries.hpp"

#include <fmt/core.h>

#include "formats/text.hpp"
#include "insight/member_list.hpp"
#include "intent/compose.hpp"

namespace ibshare::api {

Result<TenantId> requested_tenant(const Query& query) {
  const Status& status = query.status;
  const std::string name = query.json.at("tenant");
  const policy::Policy& policy = *status.intent->policy;
  if (const auto tenant = intent::find_tenant(policy, name)) return *tenant;
  std::vector<std::string_view> names;
  for (const policy::Tenant& tenant : policy.tenants) names.push_back(tenant.name);
  const auto near = formats::closest(name, names);
  return fail({}, "there is no tenant " + formats::quote(name),
              near ? fmt::format("did you mean '{}'?", *near) : "see 'ibshare status'");
}

Json port_json(const Fabric& fabric, PortId port) {
  return {{"node_guid", ibshare::to_string(fabric.node_of(port).guid)},
          {"port", fabric[port].number},
          {"name", fabric.name(port)}};
}

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"id", finding.id},
                    {"severity", severity_names[raw(finding.severity)]},
                    {"what", finding.what},
                    {"remedy", finding.remedy},
                    {"blocks_writes", finding.blocks_writes}});
  }
  return list;
}

Json warnings_json(const Deployment& deployment) {
  Json list = warnings_json(deployment.members.warnings);
  for (const Error& surprise : plan::surprises(deployment)) list.push_back(surprise.text());
  for (const TenantId id : deployment.policy.tenants.ids()) {
    if (plan::guarantee_held(deployment, id) == false)
      list.push_back(deployment.policy.tenants[id].name + ": " +
                     deployment.plan.tenants[id].objections.front().text());
  }
  return list;
}

Json warnings_json(const std::vector<Error>& warnings) {
  Json list = Json::array();
  for (const Error& warning : warnings) list.push_back(warning.text());
  return list;
}

Result<Json> env_query(const Query& query) {
  const Status& status = query.status;
  IBSHARE_TRY(tenant, requested_tenant(query));
  const std::string& name = status.intent->policy->tenants[tenant].name;
  plan::SlAssignment sls = status.intent->sls();
  sls.try_emplace("default", Sl{0});
  if (!sls.contains(name)) {
    return refuse(fmt::format("tenant {} has no SL until the policy is in force", name),
                  "see 'ibshare status'");
  }
  Json variables{{"IBSHARE_TENANT", name}};
  for (const char* variable :
       {"IBSHARE_SL", "NCCL_IB_SL", "NVSHMEM_IB_SL", "UCX_IB_SL", "OMPI_MCA_btl_openib_ib_service_level",
        "MV2_DEFAULT_SERVICE_LEVEL", "MVP_DEFAULT_SERVICE_LEVEL", "UCC_TL_MLX5_QP_SL", "PSM3_NIC_SL"}) {
    variables[variable] = std::to_string(raw(sls.at(name)));
  }
  return Json{{"tenant", name}, {"sl", sls.at(name)}, {"environment", std::move(variables)}};
}

Result<Json> members_query(const Query& query) {
  const auto& deployment = query.status.deployment;
  if (!deployment) return refuse("ibshared knows no subnet yet", "see 'ibshare status', or give --topology");
  return insight::list_members(*deployment->hosts, query.json.at("members"),
                               query.json.value("exclude", std::vector<std::string>()));
}

Result<Json> policy_query(const Query& query) {
  const intent::Generation& current = query.status.intent->generation;
  return Json{{"generation", current.number}, {"revision", current.revision},
              {"user", current.user},         {"managing", current.managing},
              {"file", current.policy.file},  {"policy", current.policy.text}};
}

// With "generation", that one alone and with its policy's text.
Result<Json> history_query(const Query& query) {
  const auto describe = [](const intent::Generation& generation) {
    return Json{{"generation", generation.number}, {"created", generation.created},
                {"user", generation.user},         {"cause", generation.cause},
                {"file", generation.policy.file},  {"managing", generation.managing},
                {"sls", generation.sls},           {"revision", generation.revision}};
  };
  Json list = Json::array();
  if (query.json.contains("generation")) {
    const auto generation = query.store.read(query.json.at("generation"));
    if (!generation) return refuse(generation.error());
    list.emplace_back(describe(*generation))["policy"] = generation->policy.text;
  } else {
    for (const auto& [number, header] : query.status.intent->history) list.push_back(describe(*header));
  }
  return Json{{"current", query.status.intent->generation.number}, {"generations", std::move(list)}};
}

}  // namespace ibshare::api
