#pragma once

#include "base/json.hpp"
#include "intent/store.hpp"
#include "reconcile/status.hpp"

// The requests that change nothing. To add one, declare it here and list it in requests.cpp. A JSON exception
// that it lets out is reported as a bad request.
namespace ibshare::api {

struct Query {
  const Status& status;
  const ParsedJson& json;
  const intent::Store& store;
};

Result<Json> status_query(const Query& query);
Result<Json> tenants_query(const Query& query);
Result<Json> tenant_query(const Query& query);
Result<Json> policy_query(const Query& query);
Result<Json> usage_query(const Query& query);
Result<Json> env_query(const Query& query);
Result<Json> members_query(const Query& query);
Result<Json> history_query(const Query& query);
Result<Json> metrics_query(const Query& query);
Result<Json> progress_query(const Query& query);
Result<Json> dry_run_query(const Query& query);
Result<Json> diagnose_query(const Query& query);
Result<Json> explain_query(const Query& query);
Result<Json> congestion_query(const Query& query);
Result<Json> top_query(const Query& query);
Result<Json> report_query(const Query& query);

// For queries to share.
// The tenant that the request's "tenant" names, in the intent's policy and in the deployment alike.
Result<TenantId> requested_tenant(const Query& query);
// [least, most], or null.
inline Json range_json(std::optional<estimate::Range> range) {
  return range ? Json::array({range->least, range->most}) : Json();
}
// {"node_guid", "port", "name"}
Json port_json(const Fabric& fabric, PortId port);
// [{"id", "severity", "what", "remedy", "blocks_writes"}]
Json findings_json(const Findings& findings);
// Of its members, and of guarantees that are not held.
Json warnings_json(const Deployment& deployment);
Json warnings_json(const std::vector<Error>& warnings);

}  // namespace ibshare::api
