#include "service/queries.hpp"

#include <fmt/core.h>

#include <array>

#include "service/compose.hpp"
#include "service/json.hpp"

namespace ibshare::service {

std::span<const Query> queries() {
  static constexpr std::array table{
      Query{"status", status_query},   Query{"env", env_query},
      Query{"history", history_query}, Query{"diagnose", diagnose_query},
      Query{"explain", explain_query}, Query{"congestion", congestion_query},
      Query{"top", top_query},         Query{"report", report_query},
      Query{"metrics", metrics_query},
  };
  return table;
}

Answer<TenantId> requested_tenant(const View& view, const Json& request) {
  const std::string name = request.at("tenant");
  const policy::Policy& policy = view.registry.policy();
  if (const auto tenant = find_tenant(policy, name)) return *tenant;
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
                    {"severity", to_string(finding.severity)},
                    {"what", Error{finding.detail.where, finding.detail.what}.text()},
                    {"remedy", finding.detail.remedy},
                    {"blocks_writes", finding.blocks_writes}});
  }
  return list;
}

Answer<Json> env_query(const View& view, const Json& request) {
  const auto tenant = requested_tenant(view, request);
  if (!tenant) return tl::unexpected(tenant.error());
  const std::string& name = view.registry.policy().tenants[*tenant].name;
  plan::SlAssignment sls = view.registry.sls();
  sls.try_emplace("default", Sl{0});
  if (!sls.contains(name)) {
    return refuse(fmt::format("tenant {} has no SL until the policy is in force", name),
                  "see 'ibshare status'");
  }
  Json variables{{"IBSHARE_TENANT", name}};
  for (const char* variable : {"IBSHARE_SL", "NCCL_IB_SL", "NVSHMEM_IB_SL", "UCX_IB_SL",
                               "OMPI_MCA_btl_openib_ib_service_level", "MV2_DEFAULT_SERVICE_LEVEL"}) {
    variables[variable] = std::to_string(raw(sls.at(name)));
  }
  return Json{{"tenant", name}, {"sl", sls.at(name)}, {"environment", std::move(variables)}};
}

// With "generation", that one alone and with its policy's text.
Answer<Json> history_query(const View& view, const Json& request) {
  const Store& store = view.registry.store();
  const bool single = request.contains("generation");
  Json list = Json::array();
  for (const std::uint64_t number :
       single ? std::vector{request.at("generation").get<std::uint64_t>()} : store.numbers()) {
    const auto generation = store.read(number);
    if (!generation && single) return refuse(generation.error());
    if (!generation) continue;
    list.push_back({{"generation", number},
                    {"created", generation->created},
                    {"user", generation->user},
                    {"cause", generation->cause},
                    {"file", generation->policy.file},
                    {"managing", generation->managing},
                    {"sls", generation->sls}});
    if (single) list.back()["policy"] = generation->policy.text;
  }
  return Json{{"current", view.registry.generation().number}, {"generations", std::move(list)}};
}

}  // namespace ibshare::service
