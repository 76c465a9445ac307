// diagnose, explain, congestion, top and report.
#include <fmt/format.h>

#include <algorithm>

#include "api/queries.hpp"
#include "formats/text.hpp"
#include "insight/diagnosis.hpp"
#include "insight/explanation.hpp"
#include "insight/overview.hpp"
#include "insight/page.hpp"
#include "policy/members.hpp"

namespace ibshare::api {
namespace {

constexpr std::size_t max_ports_in_a_finding = 100;
constexpr std::size_t max_hot_links = 50;

Result<> require_plan(const Status& status) {
  if (status.deployment) return {};
  return refuse(fmt::format("ibshared has no plan yet (it is {})", to_string(status.state)),
                "see 'ibshare diagnose'");
}

Json port_list_json(const Fabric& fabric, std::span<const PortId> ports) {
  Json list = Json::array();
  for (const PortId port : ports) list.push_back(port_json(fabric, port));
  return list;
}

Json tenant_names_json(const Status& status, std::span<const TenantId> tenants) {
  Json list = Json::array();
  for (const TenantId tenant : tenants) list.push_back(status.deployment->policy.tenants[tenant].name);
  return list;
}

// A port as the name of a link: with the node behind it, and its rate.
Json link_json(const Fabric& fabric, PortId port) {
  if (port == no_port) return nullptr;
  const Node& behind = fabric.node_of(fabric[port].peer);
  Json json = port_json(fabric, port);
  json["behind"] = {{"node_guid", ibshare::to_string(behind.guid)}, {"name", insight::node_name(behind)}};
  json["link"] = ibshare::to_string(fabric[port].link);
  json["capacity_gbps"] = fabric[port].link.gbps();
  return json;
}

Json diagnosis_json(const Status& status, const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    const auto ports = std::span(finding.ports).first(std::min(finding.ports.size(), max_ports_in_a_finding));
    list.push_back({{"id", finding.id},
                    {"stage", stage_names[raw(finding.stage)].id},
                    {"severity", severity_names[raw(finding.severity)]},
                    {"what", finding.what},
                    {"remedy", finding.remedy},
                    {"tenants", tenant_names_json(status, finding.tenants)},
                    {"ports", ports.empty() ? Json::array() : port_list_json(status.fabric(), ports)}});
  }
  return list;
}

Json tree_json(const Status& status, const insight::Tree& tree) {
  const bool has_lanes = status.writing && status.settings->lanes[tree.root->port];
  Json tenants = Json::array();
  for (const control::TenantOnLink& share : tree.root->tenants) {
    const plan::Claim* claim = status.claim(tree.root->port, share.tenant);
    tenants.push_back({{"name", status.name(share.tenant)},
                       {"weight", status.deployment->policy.tenants[share.tenant].weight},
                       {"vl", claim != nullptr && claim->sends && has_lanes ? Json(claim->vl) : Json()},
                       {"gbps", or_null(share.range.figure())},
                       {"gbps_range", range_json(share.range)},
                       {"fair_gbps", share.target},
                       {"guarantee_gbps", share.guarantee},
                       {"wants_more", share.wants_more}});
  }
  Findings findings{insight::root_finding(status, tree)};
  if (!tree.victims.empty()) findings.push_back(insight::victim_finding(status, tree));
  return {{"kind", insight::root_kind_names[raw(tree.kind)]},
          {"root", link_json(status.fabric(), tree.root->port)},
          {"gbps", tree.gbps},
          {"tenants", std::move(tenants)},
          {"causes", tenant_names_json(status, tree.causes)},
          {"branches", port_list_json(status.fabric(), tree.root->branches)},
          {"victims", tenant_names_json(status, tree.victims)},
          {"findings", diagnosis_json(status, findings)}};
}

Json hop_cc_json(const Status& status, PortId port, Sl sl) {
  if (const auto& adapter = status.settings->adapters[port]) {
    const SlCc& cc = adapter->by_sl[raw(sl)];
    return {{"timer_us", cc.timer * plan::timer_unit_s * 1e6},
            {"increase", cc.increase},
            {"min_index", cc.min_index}};
  }
  const auto& marking = status.settings->switches[status.fabric()[port].node];
  if (!marking) return nullptr;
  return {{"threshold", marking->threshold}, {"marking_rate", marking->marking_rate}};
}

Json hop_json(const Status& status, TenantId tenant, const insight::Hop& hop) {
  const Sl sl = status.deployment->plan.tenants[tenant].sl;
  const auto& tables = status.settings->lanes[hop.port];
  const plan::Claim* claim = status.claim(hop.port, tenant);
  Json json = link_json(status.fabric(), hop.port);
  const Vl vl = claim != nullptr && claim->sends ? claim->vl : tables ? tables->sl2vl[raw(sl)] : Vl{};
  json["vl"] = tables ? Json(vl) : Json();
  json["own_lane"] = claim != nullptr && claim->own_lane;
  json["vlarb_low"] = Json::array();
  for (const VlArbEntry entry : tables ? tables->low : VlArbTable()) {
    json["vlarb_low"].push_back({entry.vl, entry.weight});
  }
  json["lane_share"] = tables ? Json(tables::table_share(tables->low, vl)) : Json();
  json["cc"] = hop_cc_json(status, hop.port, sl);
  json["guarantee_gbps"] = claim != nullptr ? claim->guarantee : 0;
  json["share_asked"] = claim != nullptr ? Json(claim->asked) : Json();
  const bool held =
      claim != nullptr && status.writing && (tables || status.deployment->plan.links[hop.port]->cc_divides);
  json["share_programmed"] = held ? Json(claim->programmed) : Json();
  const std::optional<Gbps> gbps = hop.range ? hop.range->figure() : std::nullopt;
  json["share_measured"] = gbps ? Json(*gbps / status.capacity(hop.port)) : Json();
  json["gbps"] = or_null(gbps);
  json["gbps_range"] = range_json(hop.range);
  json["load_gbps"] = or_null(hop.load);
  json["waiting"] = hop.waiting;
  json["contended"] = hop.contended;
  return json;
}

Json path_json(const Status& status, const insight::Explanation& explanation) {
  if (explanation.from == no_port) return nullptr;
  Json hops = Json::array();
  for (const insight::Hop& hop : explanation.hops) hops.push_back(hop_json(status, explanation.tenant, hop));
  Json partitions = Json::array();
  for (const std::uint16_t key : explanation.partitions) partitions.push_back(fmt::format("{:#06x}", key));
  return {{"from", port_json(status.fabric(), explanation.from)},
          {"to", port_json(status.fabric(), explanation.to)},
          {"in_use", explanation.path_in_use},
          {"partitions", std::move(partitions)},
          {"hops", std::move(hops)}};
}

// Of a host with several ports, one of the tenant's, and of those one that sends.
Result<std::optional<PortId>> requested_end(const Status& status, TenantId tenant, const ParsedJson& request,
                                            const std::string& key) {
  if (!request.contains(key)) return std::nullopt;
  const std::string typed = request.at(key);
  std::string member = typed;
  std::ranges::replace(member, '/', ' ');
  IBSHARE_TRY(match, formats::at({"--" + key}, status.deployment->hosts->find(member)));
  if (match.ports.empty()) {
    return fail({"--" + key}, "no host port is called " + formats::quote(typed),
                "write HOST, HOST/ADAPTER or a GUID");
  }
  return std::ranges::max(match.ports, {}, [&](PortId port) {
    return std::pair(std::ranges::binary_search(status.deployment->members.ports[tenant], port),
                     std::ranges::count(status.senders(), port, &control::SenderReport::port));
  });
}

Json glance_json(const Status& status, const insight::TenantGlance& glance) {
  return {{"name", status.name(glance.tenant)},
          {"sl", status.deployment->plan.tenants[glance.tenant].sl},
          {"ports", status.deployment->members.ports[glance.tenant].size()},
          {"weight", status.deployment->policy.tenants[glance.tenant].weight},
          {"gbps", or_null(status.measured(glance.tenant).gbps)},
          {"gbps_range", range_json(status.measured(glance.tenant).range)},
          {"guarantee_gbps", status.guarantee(glance.tenant)},
          {"condition", insight::condition_names[raw(glance.condition)]},
          {"bottleneck", link_json(status.fabric(), glance.bottleneck)}};
}

}  // namespace

Result<Json> diagnose_query(const Query& query) {
  const Status& status = query.status;
  const Findings findings = insight::diagnose_daemon(status);
  const auto count = [&](Severity level, std::optional<std::size_t> stage) {
    return std::ranges::count_if(findings, [&](const Finding& finding) {
      return finding.severity == level && (!stage || raw(finding.stage) == *stage);
    });
  };
  Json stages = Json::array();
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage) {
    stages.push_back({{"id", stage_names[stage].id},
                      {"title", stage_names[stage].title},
                      {"warnings", count(Severity::warning, stage)},
                      {"errors", count(Severity::error, stage)}});
  }
  return Json{{"state", to_string(status.state)},
              {"warnings", count(Severity::warning, {})},
              {"errors", count(Severity::error, {})},
              {"stages", std::move(stages)},
              {"findings", diagnosis_json(status, findings)}};
}

Result<Json> explain_query(const Query& query) {
  const Status& status = query.status;
  IBSHARE_TRY(tenant, requested_tenant(query));
  IBSHARE_CHECK(require_plan(status));
  IBSHARE_TRY(from, requested_end(status, tenant, query.json, "from"));
  IBSHARE_TRY(to, requested_end(status, tenant, query.json, "to"));
  const auto explanation = insight::explain(status, tenant, from, to);
  if (!explanation) return refuse(explanation.error());
  const plan::TenantPlan& plan = status.deployment->plan.tenants[tenant];
  return Json{{"tenant", status.name(tenant)},
              {"sl", plan.sl},
              {"ports", status.deployment->members.ports[tenant].size()},
              {"weight", status.deployment->policy.tenants[tenant].weight},
              {"guarantee_gbps", status.guarantee(tenant)},
              {"gbps", or_null(status.measured(tenant).gbps)},
              {"gbps_range", range_json(status.measured(tenant).range)},
              {"wrong_sl", or_null(status.measured(tenant).wrong_sl)},
              {"enforcement", to_string(plan.enforcement)},
              {"reason", plan.reason},
              {"path", path_json(status, *explanation)},
              {"bottleneck", explanation->bottleneck ? tree_json(status, *explanation->bottleneck) : Json()},
              {"findings", diagnosis_json(status, explanation->findings)}};
}

Result<Json> congestion_query(const Query& query) {
  const Status& status = query.status;
  IBSHARE_CHECK(require_plan(status));
  if (status.report == nullptr) return refuse("there are no recent counters", "see 'ibshare diagnose'");
  Json trees = Json::array();
  for (const insight::Tree& tree : insight::find_trees(status)) trees.push_back(tree_json(status, tree));
  return Json{{"trees", std::move(trees)}};
}

Result<Json> top_query(const Query& query) {
  const Status& status = query.status;
  Json json{{"time", status.now.unix_time},
            {"state", to_string(status.state)},
            {"measuring", status.report != nullptr},
            {"contended_links", 0},
            {"tenants", Json::array()},
            {"links", Json::array()}};
  if (!status.deployment) return json;
  const std::vector<insight::Tree> trees = insight::find_trees(status);
  json["contended_links"] = trees.size();
  for (const auto& glance : insight::glance_at_tenants(status, trees)) {
    json["tenants"].push_back(glance_json(status, glance));
  }
  for (const insight::LinkGlance& hot : insight::hottest_links(status, trees, max_hot_links)) {
    Json& link = json["links"].emplace_back(link_json(status.fabric(), hot.port));
    link["gbps"] = hot.gbps;
    link["utilization"] = hot.utilization;
    link["waiting"] = hot.waiting;
    link["kind"] = hot.tree != nullptr ? Json(insight::root_kind_names[raw(hot.tree->kind)]) : Json();
    link["causes"] = hot.tree != nullptr ? tenant_names_json(status, hot.tree->causes) : Json::array();
  }
  return json;
}

// With "html", the page alone.
Result<Json> report_query(const Query& query) {
  const Status& status = query.status;
  IBSHARE_CHECK(require_plan(status));
  const insight::Page page{std::string(to_string(status.state)), status.now.unix_time,
                           insight::diagnose_daemon(status),
                           [&](TenantId tenant) { return status.rates_of(status.name(tenant)); }};
  if (query.json.value("html", false)) return Json{{"html", insight::render_page(status, page)}};
  IBSHARE_TRY(json, top_query(query));
  json["findings"] = diagnosis_json(status, page.findings);
  for (Json& tenant : json["tenants"]) {
    Json history = Json::array();
    for (const RateSample& sample : status.rates_of(tenant["name"]))
      history.push_back({sample.unix_time, sample.gbps});
    tenant["history"] = std::move(history);
  }
  return std::move(json);
}

}  // namespace ibshare::api
