#include "service/requests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "service/compose.hpp"
#include "service/json.hpp"
#include "service/queries.hpp"

namespace ibshare::service {
namespace {

constexpr std::size_t max_ports_listed = 1000;

struct Request {
  Core& core;
  const Json& json;
  const Caller& caller;
  SyncProgress progress;

  [[nodiscard]] Origin origin() const {
    return {user_name(caller.uid), static_cast<std::int64_t>(core.view().now.unix_time)};
  }
  [[nodiscard]] PolicySource policy() const { return {json.at("file"), json.at("text")}; }
};

Json warnings_json(const Deployment& deployment) {
  Json list = Json::array();
  for (const Error& warning : deployment.members.warnings) list.push_back(warning.text());
  return list;
}

template <class Change>
Answer<Json> change_generation(const Request& request, Change change) {
  Registry& registry = request.core.registry();
  const std::uint64_t before = registry.generation().number;
  return request.core.may_change().and_then([&] { return change(registry); }).map([&] {
    const bool warn = registry.deployment() && registry.generation().managing;
    return Json{{"generation", registry.generation().number},
                {"changed", registry.generation().number != before},
                {"warnings", warn ? warnings_json(*registry.deployment()) : Json::array()}};
  });
}

Answer<Json> apply_request(const Request& request) {
  return change_generation(
      request, [&](Registry& registry) { return registry.apply(request.policy(), request.origin()); });
}

Answer<Json> rollback_request(const Request& request) {
  std::optional<std::uint64_t> number;
  if (request.json.contains("generation")) number = request.json.at("generation").get<std::uint64_t>();
  return change_generation(request,
                           [&](Registry& registry) { return registry.rollback(number, request.origin()); });
}

Answer<Json> restore_request(const Request& request) {
  return change_generation(request, [&](Registry& registry) { return registry.restore(request.origin()); });
}

Answer<Json> tenant_add_request(const Request& request) {
  const Json& json = request.json;
  AddedTenant tenant{json.at("name"), json.value("parent", ""), json.at("members"),
                     json.value("keys", Json::object())};
  if (json.contains("expires_in_s")) {
    constexpr std::int64_t ten_years = 315'360'000;
    const double seconds = json.at("expires_in_s");
    if (seconds <= 0 || seconds > ten_years)
      return fail({}, "the expiry is out of range", "give 1s to ten years");
    tenant.expires = static_cast<std::int64_t>(std::ceil(request.core.view().now.unix_time + seconds));
  }
  const std::string name = tenant.full_name();
  const std::optional<std::int64_t> expires = tenant.expires;
  Registry& registry = request.core.registry();
  return request.core.may_change().and_then([&] { return registry.add_tenant(std::move(tenant)); }).map([&] {
    log(Level::info, fmt::format("tenant {} added by {}", name, user_name(request.caller.uid)));
    const Deployment& deployment = *registry.deployment();
    const TenantId id = *find_tenant(deployment.policy, name);
    return Json{{"tenant", name},
                {"sl", deployment.plan.tenants[id].sl},
                {"ports", deployment.members.ports[id].size()},
                {"expires", or_null(expires)}};
  });
}

Answer<Json> tenant_remove_request(const Request& request) {
  const std::string name = request.json.at("tenant");
  return request.core.remove_tenant(name).map([&] {
    log(Level::info, fmt::format("tenant {} removed by {}", name, user_name(request.caller.uid)));
    return Json{{"tenant", name}};
  });
}

// Clients that wait ask this again and again, so that the daemon keeps nothing for them.
Answer<Json> progress_request(const Request& request) {
  const View view = request.core.view();
  Json ports = Json::array();
  std::size_t count = 0;
  const auto list = [&](PortId port, std::string_view why) {
    if (++count > max_ports_listed || !request.json.value("ports", false)) return;
    ports.push_back(port_json(view.deployment->subnet.fabric, port));
    ports.back()["why"] = why;
  };
  if (view.deployment != nullptr) {
    for (const apply::Unconfirmed& each : view.unconfirmed) list(each.port, to_string(each.why));
    for (const PortId port : view.deployment->site->survey.unanswered) list(port, "no answer to the probe");
  }
  return Json{{"generation", view.registry.generation().number},
              {"state", to_string(view.state)},
              {"confirmed", request.core.confirmed()},
              {"done", request.progress.done},
              {"total", request.progress.total},
              {"ports_unconfirmed", count},
              {"unconfirmed", std::move(ports)},
              {"findings", findings_json(view.findings)}};
}

Json tenant_stake(const Deployment* deployment, const std::string& name) {
  const auto id = deployment != nullptr ? find_tenant(deployment->policy, name) : std::nullopt;
  if (!id) return nullptr;
  const policy::Tenant& tenant = deployment->policy.tenants[*id];
  return {{"sl", deployment->plan.tenants[*id].sl},
          {"ports", deployment->members.ports[*id].size()},
          {"weight", tenant.weight},
          {"min_share", tenant.min_share},
          {"min_gbps", tenant.min_gbps},
          {"min_per_port_gbps", tenant.min_per_port},
          {"max_per_port_gbps", or_null(tenant.max_per_port)},
          {"share_asked", deployment->plan.tenants[*id].share_asked}};
}

Json tenant_changes(const Deployment* before, const Deployment& after) {
  Json list = Json::array();
  const auto compare = [&](const std::string& name) {
    const Json old = tenant_stake(before, name);
    const Json next = tenant_stake(&after, name);
    if (old != next) list.push_back({{"name", name}, {"before", old}, {"after", next}});
  };
  for (const policy::Tenant& tenant : after.policy.tenants) compare(tenant.name);
  if (before == nullptr) return list;
  for (const policy::Tenant& tenant : before->policy.tenants) {
    if (!find_tenant(after.policy, tenant.name)) compare(tenant.name);
  }
  return list;
}

Answer<Json> dry_run_request(const Request& request) {
  return request.core.start_preview(request.policy()).map([](std::uint64_t ticket) {
    return Json{{"ticket", ticket}};
  });
}

Answer<Json> dry_run_result_request(const Request& request) {
  const Core::Preview& preview = request.core.preview();
  const View view = request.core.view();
  if (preview.ticket != request.json.at("ticket") || !preview.deployment || view.manager == nullptr) {
    return refuse("another dry run, or a change in the subnet, has overtaken this one", "try again");
  }
  if (!preview.changes) return Json{{"ready", false}};
  Json ports = Json::array();
  std::size_t sets = 0;
  for (const apply::Change& change : *preview.changes) {
    Json& port = ports.emplace_back(port_json(preview.deployment->subnet.fabric, change.port));
    port["parts"] = Json::array();
    for (const apply::Part part : change.parts) port["parts"].push_back(to_string(part));
    sets += change.sets;
  }
  return Json{{"ready", true},
              {"tenants", tenant_changes(view.deployment, *preview.deployment)},
              {"ports", std::move(ports)},
              {"sets", sets},
              {"warnings", warnings_json(*preview.deployment)}};
}

// The requests that need more of the core than its view.
struct Order {
  std::string_view command;
  Access needs;
  Answer<Json> (*carry_out)(const Request& request);
};

constexpr std::array orders{
    Order{"apply", Access::change, apply_request},
    Order{"dry-run", Access::change, dry_run_request},
    Order{"dry-run-result", Access::change, dry_run_result_request},
    Order{"rollback", Access::change, rollback_request},
    Order{"restore", Access::change, restore_request},
    Order{"tenant-add", Access::change, tenant_add_request},
    Order{"tenant-remove", Access::change, tenant_remove_request},
    Order{"progress", Access::query, progress_request},
};

Answer<Json> route_request(const Request& request) {
  if (request.json.value("version", control_protocol_version) != control_protocol_version) {
    return fail({}, "ibshare and ibshared speak different protocol versions",
                "restart ibshared after an upgrade");
  }
  const std::string command = request.json.at("command");
  if (const auto query = std::ranges::find(queries(), command, &Query::command); query != queries().end()) {
    return query->answer(request.core.view(), request.json);
  }
  const auto* order = std::ranges::find(orders, command, &Order::command);
  if (order == orders.end()) {
    return fail({}, "ibshared knows no request " + formats::quote(command), "restart it after an upgrade");
  }
  if (request.caller.access < order->needs) {
    return refuse("permission denied", "only root and ibshared's own user may make changes");
  }
  return order->carry_out(request);
}

Answer<Json> answer_line(Core& core, const Result<std::string_view>& line, const Caller& caller,
                         SyncProgress progress) {
  if (caller.access == Access::none) {
    return refuse("permission denied", fmt::format("join the group '{}'", core.view().config.query_group));
  }
  IBSHARE_TRY(json, line.and_then(parse_json));
  try {
    return route_request({core, json, caller, progress});
  } catch (const Json::exception& exception) {
    return fail({}, fmt::format("bad request: {}", exception.what()), "");
  }
}

}  // namespace

std::string respond(Core& core, const Result<std::string_view>& request, const Caller& caller,
                    SyncProgress progress) {
  Answer<Json> answer = answer_line(core, request, caller, progress);
  if (answer) return to_text({{"result", std::move(*answer)}});
  const Error& error = answer.error().error;
  return to_text({{"error",
                   {{"code", answer.error().kind},
                    {"file", error.where.file},
                    {"line", error.where.line},
                    {"what", error.what},
                    {"remedy", error.remedy}}}});
}

}  // namespace ibshare::service
