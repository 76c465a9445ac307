#include "api/requests.hpp"

#include <fmt/core.h>

#include "api/outcome.hpp"
#include "api/tenant_spec.hpp"
#include "formats/text.hpp"
#include "intent/compose.hpp"
#include "policy/members.hpp"

namespace ibshare::api {
namespace {

intent::Condition condition_of(const ParsedJson& json) {
  intent::Condition condition;
  if (json.contains("if_revision"))
    condition.unchanged_since = json.at("if_revision").get<intent::Revision>();
  if (json.contains("if_exists")) condition.exists = json.at("if_exists").get<bool>();
  return condition;
}

Result<intent::Change> tenant_to_add(const Query& query) {
  const ParsedJson& json = query.json;
  intent::AddedTenant tenant{json.at("name"), json.value("parent", ""), json.at("members")};
  if (json.contains("keys")) IBSHARE_CHECK(read_spec(json.at("keys"), query.status.now, tenant));
  if (json.contains("expires_in_s"))
    IBSHARE_CHECK(read_expiry(json.at("expires_in_s"), query.status.now, tenant));
  return tenant;
}

Result<intent::Change> tenant_to_put(const Query& query, bool whole) {
  const std::string name = query.json.at("tenant");
  const std::size_t slash = name.starts_with('/') ? std::string::npos : name.rfind('/');
  intent::Put put{{name.substr(slash + 1), slash == std::string::npos ? "" : name.substr(0, slash)},
                  condition_of(query.json)};
  IBSHARE_TRY(named, read_spec(query.json.at("spec"), query.status.now, put.tenant));
  if (whole && !named.contains("members"))
    return fail({}, "the tenant has no members", R"(list them under "members", or write "members": [])");
  if (!whole) put.only = std::move(named);
  return put;
}

Result<intent::Change> change_of(const std::string& command, const Query& query) {
  const ParsedJson& json = query.json;
  if (command == "tenant-put" || command == "tenant-update")
    return tenant_to_put(query, command == "tenant-put");
  if (command == "tenant-remove") return intent::Remove{json.at("tenant"), condition_of(json)};
  if (command == "apply" || command == "dry-run")
    return intent::Apply{{json.at("file"), json.at("text")}, command == "dry-run", condition_of(json)};
  if (json.contains("if_revision") || json.contains("if_exists"))
    return fail({}, command + " takes no condition", "");
  if (command == "restore") return intent::Restore{};
  if (command == "tenant-add") return tenant_to_add(query);
  if (!json.contains("generation")) return intent::Rollback{};
  return intent::Rollback{json.at("generation").get<std::uint64_t>()};
}

Result<> may_change(const Rights& rights, const std::string& command, const ParsedJson& json) {
  if (rights.parent.empty()) {
    return refuse("permission denied",
                  "only root, ibshared's own user and tokens of a role other than 'read' may make changes");
  }
  if (command.starts_with("tenant-")) {
    const std::string path =
        command == "tenant-add" ? json.value("parent", "") + "/" : json.at("tenant").get<std::string>();
    if (path.starts_with(rights.parent + "/")) return {};
  }
  return refuse("permission denied",
                fmt::format("this token may change only the tenants nested under {}", rights.parent));
}

// A lane that comes round more often also gets more of the link, whatever its parent's share.
bool bounds_wait(const intent::Change& change) {
  const auto* put = std::get_if<intent::Put>(&change);
  const auto* tenant = put != nullptr ? &put->tenant : std::get_if<intent::AddedTenant>(&change);
  return tenant != nullptr && tenant->keys.contains("max_wait");
}

Failure failure_of(const Error& error) {
  return {error, error.kind == Error::Kind::refusal ? Reason::conflict : Reason::bad_request};
}

Outcome route(const Query& query, const Rights& rights) {
  struct Command {
    Access needs;
    Result<Json> (*answer)(const Query& query);  // null for a change
  };
  static const std::map<std::string, Command> commands{
      {"status", {Access::query, status_query}},
      {"tenant-list", {Access::query, tenants_query}},
      {"tenant-show", {Access::query, tenant_query}},
      {"policy", {Access::query, policy_query}},
      {"usage", {Access::query, usage_query}},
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
      {"tenant-put", {Access::change}},
      {"tenant-update", {Access::change}},
      {"tenant-remove", {Access::change}},
  };
  if (query.json.value("version", protocol_version) != protocol_version) {
    return Failure{
        {{}, "ibshare and ibshared speak different protocol versions", "restart ibshared after an upgrade"}};
  }
  const std::string name = query.json.at("command");
  const auto command = commands.find(name);
  if (command == commands.end()) {
    return Failure{{{}, "ibshared knows no request " + formats::quote(name), "restart it after an upgrade"}};
  }
  if (rights.access < command->second.needs) {
    if (const auto allowed = may_change(rights, name, query.json); !allowed)
      return Failure{allowed.error(), Reason::forbidden};
  }
  if (command->second.answer == nullptr) {
    auto change = change_of(name, query);
    if (change && rights.access < Access::change && bounds_wait(*change)) {
      return Failure{refuse("permission denied: max_wait can take bandwidth from other tenants",
                            fmt::format("have it set on {}, where it holds for those inside", rights.parent))
                         .value(),
                     Reason::forbidden};
    }
    return change ? Outcome(std::move(*change)) : failure_of(change.error());
  }
  auto answer = command->second.answer(query);
  if (answer) return Answer{std::move(*answer)};
  const bool missing = query.json.contains("tenant") && !requested_tenant(query);
  return missing ? Failure{answer.error(), Reason::not_found} : failure_of(answer.error());
}

std::vector<Error> warnings_of_added(const Deployment& deployment, TenantId id) {
  std::vector<Error> warnings = deployment.members.listed[id]->warnings;
  const std::string& name = deployment.policy.tenants[id].name;
  std::ranges::copy(policy::unknown_served(deployment.policy, deployment.policy.tenants[id]),
                    std::back_inserter(warnings));
  std::ranges::copy(plan::surprises(deployment, id), std::back_inserter(warnings));
  for (Error& warning : warnings) warning.where = {};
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
    return {{"tenant", removed->tenant}, {"revision", reply.receipt.revision}};
  }
  const auto* put = std::get_if<intent::Put>(&reply.request.change);
  if (const auto* asked =
          put != nullptr ? &put->tenant : std::get_if<intent::AddedTenant>(&reply.request.change)) {
    const std::string name = asked->full_name();
    const auto added = std::ranges::find(intent.added, name, &intent::AddedTenant::full_name);
    const TenantId id = intent::find_tenant(*intent.policy, name).value();
    Json result{{"tenant", name},
                {"sl", intent.deployment->plan.tenants[id].sl},
                {"ports", intent.deployment->members.ports[id].size()},
                {"guarantee_held", or_null(plan::guarantee_held(*intent.deployment, id))},
                {"expires", or_null(added->expires)},
                {"warnings", warnings_json(warnings_of_added(*intent.deployment, id))},
                {"revision", reply.receipt.revision}};
    if (put != nullptr) result["changed"] = reply.receipt.changed;
    return result;
  }
  const bool in_force = intent.deployment && intent.generation.managing;
  return {{"generation", intent.generation.number},
          {"changed", reply.receipt.changed},
          {"warnings", in_force ? warnings_json(*intent.deployment) : warnings_json(reply.receipt.warnings)},
          {"revision", reply.receipt.revision}};
}

std::string line_of(Outcome outcome) {
  auto* answer = std::get_if<Answer>(&outcome);
  return json_text(answer != nullptr ? Json{{"result", std::move(answer->json)}}
                                     : error_json(std::get<Failure>(outcome)));
}

}  // namespace

Outcome outcome_of(const Query& query, const Rights& rights) {
  if (rights.access == Access::none) {
    const auto remedy = fmt::format("join the group '{}'", query.status.config->query_group);
    return Failure{refuse("permission denied", remedy).value(), Reason::forbidden};
  }
  try {
    return route(query, rights);
  } catch (const ParsedJson::exception& exception) {
    return Failure{{{}, fmt::format("bad request: {}", exception.what())}};
  }
}

Outcome outcome_of(const reconcile::Reply& reply) {
  if (reply.receipt.result) return Answer{result_of(reply)};
  const Failure plain = failure_of(reply.receipt.result.error());
  const std::array reasons{plain.reason, Reason::not_found, Reason::stale, Reason::conflict,
                           Reason::unavailable};
  return Failure{plain.error, reasons.at(raw(reply.receipt.objection))};
}

Json error_json(const Failure& failure) {
  const Error& error = failure.error;
  return {{"error",
           {{"code", error.kind},
            {"reason", reason_names.at(raw(failure.reason)).word},
            {"file", error.where.file},
            {"line", error.where.line},
            {"what", error.what},
            {"remedy", error.remedy}}}};
}

std::variant<std::string, intent::Change> respond(const Status& status, const intent::Store& store,
                                                  std::string_view request, const Rights& rights) {
  const auto json = parse_json(request);
  if (!json) return respond(json.error());
  Outcome outcome = outcome_of({status, *json, store}, rights);
  if (auto* change = std::get_if<intent::Change>(&outcome)) return std::move(*change);
  return line_of(std::move(outcome));
}

std::string respond(const reconcile::Reply& reply) { return line_of(outcome_of(reply)); }

std::string respond(const Error& error) { return line_of(failure_of(error)); }

}  // namespace ibshare::api
