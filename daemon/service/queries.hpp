#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string_view>

#include "service/view.hpp"

namespace ibshare::service {

// A request that changes nothing. To add one, declare it below and list it in queries.cpp. It runs on the
// event loop, and a JSON exception that it lets out is reported as a bad request.
struct Query {
  std::string_view command;
  Answer<nlohmann::ordered_json> (*answer)(const View& view, const nlohmann::ordered_json& request);
};

std::span<const Query> queries();

Answer<nlohmann::ordered_json> status_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> env_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> history_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> diagnose_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> explain_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> congestion_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> top_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> report_query(const View& view, const nlohmann::ordered_json& request);
Answer<nlohmann::ordered_json> metrics_query(const View& view, const nlohmann::ordered_json& request);

// For queries to share.
// The tenant that the request's "tenant" names, in registry.policy() and in the deployment alike.
Answer<TenantId> requested_tenant(const View& view, const nlohmann::ordered_json& request);
// {"node_guid", "port", "name"}
nlohmann::ordered_json port_json(const Fabric& fabric, PortId port);
// [{"id", "severity", "what", "remedy", "blocks_writes"}]
nlohmann::ordered_json findings_json(const Findings& findings);

}  // namespace ibshare::service
