#include <fmt/core.h>

#include <algorithm>

#include "cli/offline_ports.hpp"
#include "cli/output.hpp"
#include "cli/plan_summary.hpp"
#include "formats/file.hpp"
#include "formats/port_tables.hpp"
#include "formats/text.hpp"
#include "insight/diagnosis.hpp"
#include "insight/page.hpp"

namespace ibshare::cli {
namespace {

// Each map once, and first the one that goes by SL.
Json maps_json(const LaneTables& tables, unsigned ports) {
  if (tables.by_input.empty()) return Json::array({{{"in_ports", "all"}, {"lanes", tables.sl2vl}}});
  std::map<Sl2Vl, std::vector<unsigned>> inputs_by_map;
  for (unsigned input = 0; input <= ports; ++input) inputs_by_map[tables.map_from(input)].push_back(input);
  Json maps =
      Json::array({{{"in_ports", inputs_by_map.extract(tables.sl2vl).mapped()}, {"lanes", tables.sl2vl}}});
  for (const auto& [map, inputs] : inputs_by_map) maps.push_back({{"in_ports", inputs}, {"lanes", map}});
  return maps;
}

Json planned_ports_json(const Deployment& offline) {
  const Fabric& fabric = offline.subnet.fabric;
  Json ports = Json::array();
  for (const PortId port : fabric.ports().ids()) {
    const auto& tables = offline.plan.settings.lanes[port];
    if (!tables) continue;
    ports.push_back({{"node_guid", to_string(fabric.node_of(port).guid)},
                     {"port", fabric[port].number},
                     {"vlarb_low", vlarb_json(tables->low)},
                     {"vlarb_high", vlarb_json(tables->high)},
                     {"sl2vl", maps_json(*tables, fabric.node_of(port).port_count)}});
  }
  return ports;
}

void print_commonest_tables(const Deployment& offline) {
  struct Use {
    std::size_t ports = 0;
    PortId first{};
  };
  std::map<const LaneTables*, Use> by_tables;
  for (const PortId port : offline.plan.settings.lanes.ids()) {
    if (const auto& tables = offline.plan.settings.lanes[port])
      ++by_tables.try_emplace(tables.get(), Use{0, port}).first->second.ports;
  }
  if (by_tables.empty()) return fmt::print("\nThese ports have no lanes to program.\n");
  std::vector<std::pair<const LaneTables*, Use>> uses(by_tables.begin(), by_tables.end());
  std::ranges::sort(uses, {}, [](const auto& use) { return std::pair(~use.second.ports, use.second.first); });
  constexpr std::size_t most_rows = 8;
  Table table({">PORTS", "LOW TABLE", "LANE OF SL 0 TO 15", "SUCH AS"});
  for (const auto& [tables, use] : std::span(uses).first(std::min(uses.size(), most_rows))) {
    table.add({std::to_string(use.ports), formats::format_vlarb(tables->low),
               formats::format_sl2vl(tables->sl2vl), offline.subnet.fabric.name(use.first)});
  }
  fmt::print("\n{}", table.text());
  if (uses.size() > most_rows)
    fmt::print("... and {}; --json has every port.\n", counted(uses.size() - most_rows, "rarer table"));
}

std::string plan_page(const Deployment& offline, const Result<>& admitted) {
  const Status status = Status::of(std::make_shared<const Deployment>(offline));
  insight::Page page{.state = admitted ? "fits" : "refused", .findings = insight::diagnose(status)};
  if (!admitted)
    page.findings.push_back(finding(Stage::guarantees, Severity::error, "refused", admitted.error()));
  return insight::render_page(status, page);
}

Result<Exit> run_plan(const Arguments& arguments) {
  IBSHARE_TRY(offline, plan_offline(arguments.text("--policy"), arguments));
  if (const auto objection = engine_objection(offline.options, false)) warn(*objection);
  const Result<> admitted = plan::admit(offline);
  if (arguments.has("--html"))
    IBSHARE_CHECK(formats::write_file_atomically(arguments.text("--html"), plan_page(offline, admitted)));
  if (arguments.json()) {
    Json json = summary_json(offline, admitted, arguments);
    json["ports"] = planned_ports_json(offline);
    print_json(json);
  } else {
    print_summary(offline, arguments);
    print_commonest_tables(offline);
  }
  return !admitted ? complain(admitted.error(), Exit::no) : Exit::fine;
}

}  // namespace

const Command plan_command{
    "plan", "Show the shares and tables that a policy would give",
    Options{{"--policy", "FILE", "The policy", true}} + planning_options(true) +
        Options{{"--html", "FILE", "Also write the plan as a self-contained page"}, json_option},
    run_plan, "ibshare plan --topology fabric.topo --policy policy.yaml --lanes 4"};

}  // namespace ibshare::cli
