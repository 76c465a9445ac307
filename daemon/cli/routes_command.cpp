#include <fmt/format.h>

#include <algorithm>

#include "cli/activity.hpp"
#include "cli/offline_input.hpp"
#include "cli/output.hpp"
#include "formats/forwarding_tables.hpp"
#include "formats/pairs_file.hpp"
#include "formats/pasted.hpp"
#include "policy/reader.hpp"
#include "routing/route_choice.hpp"
#include "routing/route_score.hpp"

namespace ibshare::cli {
namespace {

using routing::HostPair;
using routing::RouteScore;

constexpr std::size_t most_listed_routes = 10'000;  // for each pair

// A host that sends to itself, as a permutation may have it, uses no link and is left out.
Result<std::vector<HostPair>> load_pairs(const std::string& file, const OfflineSubnet& subnet) {
  IBSHARE_TRY(text, formats::read_text_file(file, formats::max_pairs_bytes));
  const formats::Pasted pasted(text);
  IBSHARE_TRY(named, formats::parse_pairs(pasted.text(), file));
  const policy::HostIndex index(subnet.fabric, subnet.partitions, subnet.names);
  std::vector<HostPair> pairs;
  for (const formats::NamedPair& pair : named) {
    IBSHARE_TRY(source, formats::at({file, pair.line}, find_host(index, subnet.fabric, pair.source)));
    IBSHARE_TRY(destination,
                formats::at({file, pair.line}, find_host(index, subnet.fabric, pair.destination)));
    if (source != destination) pairs.push_back({source, destination});
  }
  return pairs;
}

Result<routing::Objective> objective_of(const Arguments& arguments) {
  const std::string typed = formats::lower(arguments.text("--objective", "spread"));
  if (typed != "spread" && typed != "pack")
    return fail({"--objective"}, "unknown value " + formats::quote(typed), "write spread or pack");
  for (const std::string option : {"--count", "--list", "--objective"}) {
    const bool needs_pairs = arguments.has(option) && (option != "--objective" || typed == "pack");
    if (needs_pairs && !arguments.has("--pairs"))
      return fail({option}, "this needs pairs of hosts", "give --pairs");
  }
  if (arguments.has("--lfts") && arguments.has("--routes") && !arguments.has("--objective")) {
    return fail({"--lfts"}, "with --routes alone, no routes are chosen", "give --objective");
  }
  return typed == "pack" ? routing::Objective::pack : routing::Objective::spread;
}

// Scores gathered for both forms of output.
struct RouteReport {
  // Of the pairs among these ports, which are sorted.
  RouteScore add(const std::string& label, const Routes& routes, const std::vector<PortId>& ports,
                 Json& json) {
    std::vector<HostPair> among;
    if (pairs != nullptr) {
      std::ranges::copy_if(*pairs, std::back_inserter(among), [&](HostPair pair) {
        return std::ranges::binary_search(ports, pair.source) &&
               std::ranges::binary_search(ports, pair.destination);
      });
    }
    const RouteScore score = pairs != nullptr ? routing::score_pairs(fabric, routes, among)
                                              : routing::score_all_pairs(fabric, routes, ports);
    const Json trunk = score.busiest_trunk != no_port ? Json(fabric.name(score.busiest_trunk)) : nullptr;
    json.update({{"links_used", score.links_used},
                 {"links_total", score.links_total},
                 {"efficiency", score.efficiency()},
                 {"max_link_load", score.max_link_load},
                 {"max_trunk_load", score.max_trunk_load},
                 {"busiest_trunk", trunk},
                 {"mean_path_links", score.mean_length},
                 {"max_path_links", score.max_length},
                 {"pairs", score.pairs},
                 {"unreachable_pairs", score.unreachable}});
    table.add({label, std::to_string(score.pairs),
               fmt::format("{} of {}", score.links_used, score.links_total), percent(score.efficiency()),
               std::to_string(score.max_link_load), std::to_string(score.max_trunk_load),
               fmt::format("{:.2f}", score.mean_length), std::to_string(score.max_length), trunk});
    return score;
  }

  const Fabric& fabric;
  const std::vector<HostPair>* pairs;  // null for all pairs
  Table table{{"ROUTES", ">PAIRS", ">LINKS USED", ">EFFICIENCY", ">WORST LOAD", ">ON TRUNKS", ">MEAN LINKS",
               ">MOST", "BUSIEST TRUNK"}};
};

// Each pair's number of up-down routes, and with --list the routes themselves.
void report_candidates(const Arguments& arguments, routing::RouteGraph& graph, const Routes& routes,
                       const std::vector<HostPair>& pairs, Json& json) {
  const Fabric& fabric = graph.fabric();
  const auto names = [&](const routing::Path& path) {
    std::vector<std::string> out;
    for (const PortId port : path) out.push_back(fabric.name(port));
    return out;
  };
  json["routes"] = Json::array();
  for (const HostPair pair : pairs) {
    const auto count = static_cast<std::uint64_t>(std::min(graph.count_routes(pair), 1e18));
    const routing::Path taken = trace(fabric, routes, pair.source, fabric[pair.destination].lid);
    const auto all = graph.list_routes(pair, arguments.has("--list") ? most_listed_routes : 0);
    if (!arguments.json()) {
      fmt::print("{} to {}: {}\n", fabric.name(pair.source), fabric.name(pair.destination),
                 counted(count, "route"));
      for (const routing::Path& path : all)
        fmt::print("  {} {}\n", path == taken ? '*' : ' ', fmt::join(names(path), " > "));
      continue;
    }
    Json entry{{"source", fabric.name(pair.source)},
               {"destination", fabric.name(pair.destination)},
               {"count", count},
               {"taken", names(taken)}};
    for (const routing::Path& path : all) entry["all"].push_back(names(path));
    json["routes"].push_back(std::move(entry));
  }
  if (!arguments.json()) fmt::print("\n");
}

Result<Exit> run_routes(const Arguments& arguments) {
  IBSHARE_TRY(objective, objective_of(arguments));
  IBSHARE_TRY(subnet, load_subnet(arguments, arguments.has("--policy")));
  IBSHARE_TRY(pairs, arguments.has("--pairs") ? load_pairs(arguments.text("--pairs"), subnet)
                                              : std::vector<HostPair>{});
  IBSHARE_TRY(policy,
              arguments.has("--policy") ? policy::read_policy(arguments.text("--policy")) : policy::Policy{});
  const Fabric& fabric = subnet.fabric;
  const bool choosing = arguments.has("--objective") || !arguments.has("--routes");
  std::optional<Activity> activity(std::in_place, "Choosing routes");
  routing::RouteGraph graph(fabric);
  const Routes routes = choosing ? routing::choose_routes(graph, pairs, objective) : std::move(subnet.routes);

  activity->say("Scoring routes");
  RouteReport report{fabric, arguments.has("--pairs") ? &pairs : nullptr};
  const std::string label = !choosing                               ? "existing"
                            : objective == routing::Objective::pack ? "pack"
                                                                    : "spread";
  Json json{{"objective", label}};
  if (choosing && arguments.has("--routes"))
    report.add("existing", subnet.routes, fabric.host_ports(), json["existing"]);
  const RouteScore score = report.add(label, routes, fabric.host_ports(), json);
  if (arguments.has("--policy")) {
    policy::Membership members = policy::match_members(policy, fabric, subnet.partitions, subnet.names);
    warn_of_members(members, subnet);
    for (const TenantId id : policy.tenants.ids()) {
      const std::string& name = policy.tenants[id].name;
      report.add("  " + name, routes, members.ports[id], json["tenants"].emplace_back(Json{{"name", name}}));
    }
  }
  if (arguments.has("--lfts") && score.unreachable == 0) {
    IBSHARE_CHECK(formats::write_file_atomically(arguments.text("--lfts"),
                                                 formats::format_forwarding_tables(fabric, routes)));
  }
  activity.reset();
  if (arguments.has("--count") || arguments.has("--list"))
    report_candidates(arguments, graph, routes, pairs, json);
  print_result(arguments, json,
               fmt::format("{}\nLinks are directed, and a link's load is the pairs that cross it.{}\n",
                           report.table.text(),
                           arguments.has("--pairs") ? "" : " Every host port sends to every other."));
  if (!score.first_unreachable) return Exit::fine;
  return complain({{arguments.text(choosing ? "--topology" : "--routes")},
                   fmt::format("no route for {}, such as {} to {}", counted(score.unreachable, "pair"),
                               fabric.name(score.first_unreachable->source),
                               fabric.name(score.first_unreachable->destination)),
                   choosing ? "check that the fabric is connected"
                            : "check that the tables and the topology are of the same time"},
                  Exit::no);
}

}  // namespace

const Command routes_command{
    "routes", "Count, choose and score routes, and write forwarding tables",
    subnet_options(true) +
        Options{{"--pairs", "FILE", "Lines of SOURCE DESTINATION (default: every host to every other)"},
                {"--objective", "spread|pack",
                 "Choose routes that use the most links, or the fewest (default spread)"},
                {"--policy", "FILE", "Also score each tenant's pairs"},
                {"--count", "", "Show how many up-down routes each pair has"},
                {"--list", "", "List them, and mark the one taken"},
                {"--lfts", "OUT", "Write the chosen tables for OpenSM's file routing engine"},
                json_option},
    run_routes, "ibshare routes --topology tree.topo --pairs job.pairs --objective spread --lfts job.lfts"};

}  // namespace ibshare::cli
