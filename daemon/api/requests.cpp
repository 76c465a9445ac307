#include "api/requests.hpp"

#include <fmt/core.h>

#include <cmath>

#include "api/queries.hpp"
#include "formats/text.hpp"
#include "intent/compose.hpp"

namespace ibshare::api {
namespace {

using Response = std::variant<std::string, intent::Change>;

Result<intent::Change> tenant_to_add(const Query& query) {
  const ParsedJson& json = query.json;
  intent::AddedTenant tenant{json.at("name"), json.value("parent", ""), json.at("members")};
  if (json.contains("keys")) json.at("keys").get_to(tenant.keys);
  if (json.contains("expires_in_s")) {
    constexpr std::int64_t ten_years = 315'360'000;
    const double seconds = json.at("expires_in_s");
    if (seconds <= 0 || seconds > ten_years)
      return fail({}, "the expiry is out of range", "give 1s to ten years");
    tenant.expires = static_cast<std::int64_t>(std::ceil(query.status.now.unix_time + seconds));
  }
  return tenant;
}

Result<intent::Change> change_of(const std::string& command, const Query& query) {
  const ParsedJson& json = query.json;
  if (command == "restore") return intent::Restore{};
  if (command == "tenant-add") return tenant_to_add(query);
  if (command == "tenant-remove") return intent::Remove{json.at("tenant")};
  if (command != "rollback") return intent::Apply{{json.at("file"), json.at("text")}, command == "dry-run"};
  if (!json.contains("generation")) return intent::Rollback{};
  return intent::Rollback{json.at("generation").get<std::uint64_t>()};
}

Result<Response> route(const Query& query, Access access) {
  struct Command {
    Access needs;
    Result<Json> (*answer)(const Query& query);  // null for a change
  };
  static const std::map<std::string, Command> commands{
      {"status", {Access::query, status_query}},
      {"env", {Access::query, env_query}},
      {"members", {Access::query, members_query}},
      {"history", {Access::query, history_query}},
      {"progress", {Access::query, progress_query}},
      {"diagnose", {Access::query, diagnose_query}},
      {"explain", {Access::query, explain_query}},
      {"congestion", {Access::query, congestion_query}},
      {"top", {Access::query, top_query}},
      {"report", {Access::query, report_query}},
      {"metrics", {Access::query, metrics_query}},
      {"dry-run-result", {Access::change, dry_run_query}},
      {"dry-run", {Access::change}},
      {"apply", {Access::change}},
      {"rollback", {Access::change}},
      {"restore", {Access::change}},
      {"tenant-add", {Access::change}},
      {"tenant-remove", {Access::change}},
  };
  if (query.json.value("version", protocol_version) != protocol_version) {
    return fail({}, "ibshare and ibshared speak different protocol versions",
                "restart ibshared after an upgrade");
  }
  const std::string name = query.json.at("command");
  const auto command = commands.find(name);
  if (command == commands.end()) {
    return fail({}, "ibshared knows no request " + formats::quote(name), "restart it after an upgrade");
  }
  if (access < command->second.needs) {
    return refuse("permission denied", "only root and ibshared's own user may make changes");
  }
  if (command->second.answer == nullptr) return change_of(name, query);
  IBSHARE_TRY(answer, command->second.answer(query));
  return json_text({{"result", std::move(answer)}});
}

std::vector<Error> warnings_of_added(const Deployment& deployment, TenantId id) {
  std::vector<Error> warnings = deployment.members.listed[id]->warnings;
  for (Error& warning : warnings) warning.where = {};
  const std::string& name = deployment.policy.tenants[id].name;
  for (const policy::Tenant& other : deployment.policy.tenants) {
    if (other.name.size() != name.size() || other.name == name ||
        formats::lower(other.name) != formats::lower(name))
      continue;
    warnings.push_back(
        {{},
         fmt::format("{} and {} differ only in letter case, and are two tenants", name, other.name),
         "remove one, unless that is meant"});
  }
  return warnings;
}

Json result_of(const reconcile::Reply& reply) {
  if (reply.receipt.trial) return {{"ticket", reply.request.ticket}};
  const intent::Intent& intent = *reply.receipt.intent;
  if (const auto* removed = std::get_if<intent::Remove>(&reply.request.change)) {
    return {{"tenant", removed->tenant}, {"revision", intent.revision}};
  }
  if (const auto* added = std::get_if<intent::AddedTenant>(&reply.request.change)) {
    const TenantId id = intent::find_tenant(*intent.policy, added->full_name()).value();
    return {{"tenant", added->full_name()},
            {"sl", intent.deployment->plan.tenants[id].sl},
            {"ports", intent.deployment->members.ports[id].size()},
            {"guarantee_held", or_null(plan::guarantee_held(*intent.deployment, id))},
            {"expires", or_null(added->expires)},
            {"warnings", warnings_json(warnings_of_added(*intent.deployment, id))},
            {"revision", intent.revision}};
  }
  const bool in_force = intent.deployment && intent.generation.managing;
  return {{"generation", intent.generation.number},
          {"changed", reply.receipt.changed},
          {"warnings", in_force ? warnings_json(*intent.deployment) : warnings_json(reply.receipt.warnings)},
          {"revision", intent.revision}};
}

}  // namespace

Response respond(const Status& status, const intent::Store& store, std::string_view request, Access access) {
  if (access == Access::none) {
    return respond(
        refuse("permission denied", fmt::format("join the group '{}'", status.config->query_group)).value());
  }
  try {
    auto response = parse_json(request).and_then([&](const ParsedJson& json) {
      return route({status, json, store}, access);
    });
    return response ? std::move(*response) : respond(response.error());
  } catch (const ParsedJson::exception& exception) {
    return respond(Error{{}, fmt::format("bad request: {}", exception.what())});
  }
}

std::string respond(const reconcile::Reply& reply) {
  return reply.receipt.result ? json_text({{"result", result_of(reply)}})
                              : respond(reply.receipt.result.error());
}

std::string respond(const Error& error) {
  return json_text({{"error",
                     {{"code", error.kind},
                      {"file", error.where.file},
                      {"line", error.where.line},
                      {"what", error.what},
                      {"remedy", error.remedy}}}});
}

}  // namespace ibshare::api
