// How a change, or its dry run, is getting on. Clients ask again and again, so the daemon keeps nothing for
// them.
#include <algorithm>
#include <map>

#include "api/queries.hpp"

namespace ibshare::api {
namespace {

constexpr std::size_t max_ports_listed = 1000;

// The change that undid this one before every port had confirmed it. Without a tenant, it was of the policy.
std::optional<intent::Revision> superseded_by(const Status& status, intent::Revision revision,
                                              const std::string& tenant) {
  for (const auto& later : status.changes) {
    if (later->revision <= revision || later->confirmed_before >= revision) continue;
    const bool restored = later->policy && later->restored;
    if (tenant.empty() ? later->policy : restored || std::ranges::count(later->tenants, tenant) > 0) {
      return later->revision;
    }
  }
  return std::nullopt;
}

Json tenant_stake(const Deployment& deployment, TenantId id) {
  const policy::Tenant& tenant = deployment.policy.tenants[id];
  return {{"sl", deployment.plan.tenants[id].sl},
          {"ports", deployment.members.ports[id].size()},
          {"weight", tenant.weight},
          {"min_share", tenant.min_share},
          {"min_gbps", tenant.min_gbps},
          {"min_per_port_gbps", tenant.min_per_port},
          {"max_gbps", or_null(tenant.max)},
          {"max_per_port_gbps", or_null(tenant.max_per_port)},
          {"share_asked", deployment.plan.tenants[id].share_asked}};
}

Json tenant_changes(const Deployment* before, const Deployment& after) {
  std::map<std::string, Json> stakes;
  const policy::Policy none{.tenants{}};
  const auto& old_tenants = (before != nullptr ? before->policy : none).tenants;
  for (const TenantId id : old_tenants.ids()) stakes[old_tenants[id].name] = tenant_stake(*before, id);
  Json list = Json::array();
  const auto compare = [&](const std::string& name, const Json& next) {
    const Json old = std::exchange(stakes[name], nullptr);
    if (old != next) list.push_back({{"name", name}, {"before", old}, {"after", next}});
  };
  for (const TenantId id : after.policy.tenants.ids())
    compare(after.policy.tenants[id].name, tenant_stake(after, id));
  for (const policy::Tenant& tenant : old_tenants) compare(tenant.name, nullptr);
  return list;
}

}  // namespace

// Of the "revision" that added or removed a "tenant" or changed the policy; by default, of the latest.
Result<Json> progress_query(const Query& query) {
  const Status& status = query.status;
  const intent::Revision revision = query.json.value("revision", status.intent->revision);
  const auto successor = superseded_by(status, revision, query.json.value("tenant", ""));
  const bool confirmed =
      revision == status.intent->revision ? status.confirmed : revision <= status.confirmed_revision;
  Json ports = Json::array();
  std::size_t count = 0;
  const auto list = [&](PortId port, std::string_view why) {
    if (++count > max_ports_listed || !query.json.value("ports", false)) return;
    ports.emplace_back(port_json(status.fabric(), port))["why"] = why;
  };
  if (status.deployment) {
    for (const apply::Unconfirmed& each : status.sync->unconfirmed) list(each.port, to_string(each.why));
    for (const PortId port : status.deployment->subnet.survey.unanswered)
      list(port, "no answer to the probe");
  }
  return Json{{"generation", status.intent->generation.number},
              {"revision", status.intent->revision},
              {"state", to_string(status.state)},
              {"confirmed", confirmed && !successor},
              {"superseded_by", or_null(successor)},
              {"done", status.sync_steps.first},
              {"total", status.sync_steps.second},
              {"ports_unconfirmed", count},
              {"unconfirmed", std::move(ports)},
              {"findings", findings_json(status.findings)}};
}

Result<Json> dry_run_query(const Query& query) {
  const Preview& preview = query.status.preview;
  if (preview.ticket != query.json.at("ticket").get<std::uint64_t>() || !preview.deployment) {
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
              {"tenants", tenant_changes(query.status.deployment.get(), *preview.deployment)},
              {"ports", std::move(ports)},
              {"sets", sets},
              {"warnings", warnings_json(*preview.deployment)}};
}

}  // namespace ibshare::api
