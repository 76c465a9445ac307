#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "cli/activity.hpp"
#include "cli/analyze_input.hpp"
#include "cli/offline_input.hpp"
#include "cli/output.hpp"
#include "fabric/balanced_routes.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::cli {
namespace {

using tables::ArbiterVariant;

// A port under both arbiter variants.
struct PortAnalysis {
  explicit PortAnalysis(const tables::FittedPort& fitted)
      : port(fitted),
        whole(tables::analyze_arbiter(fitted.setup, ArbiterVariant::whole_packet)),
        deficit(tables::analyze_arbiter(fitted.setup, ArbiterVariant::deficit)) {}

  // Without an SL2VL table, each SL is taken to use the lane of its own number.
  [[nodiscard]] std::size_t lane_of(std::size_t sl) const { return port.sl2vl ? raw((*port.sl2vl)[sl]) : sl; }

  const tables::FittedPort& port;
  tables::PortService whole;
  tables::PortService deficit;
};

std::string time_on_wire(double nanoseconds) {
  return formats::format_duration(Duration(static_cast<std::int64_t>(std::ceil(nanoseconds))));
}

Cell wait_cell(std::optional<std::int64_t> bytes, std::optional<Gbps> rate) {
  if (!bytes) return {"starved", Tone::bad};
  return fmt::format("{} B{}", *bytes,
                     rate ? ", " + time_on_wire(static_cast<double>(*bytes) * 8 / *rate) : "");
}

std::string describe_setup(const tables::ArbiterSetup& setup) {
  const auto weighted = [](VlArbTable table) {
    std::erase_if(table, [](VlArbEntry entry) { return entry.weight == 0; });
    return table.empty() ? "empty" : formats::format_vlarb(table);
  };
  return fmt::format("Low table:   {}\nHigh table:  {}\nHigh limit:  {}\n", weighted(setup.low),
                     weighted(setup.high), setup.high_limit);
}

std::string report_lanes(const AnalyzeInput& input, const PortAnalysis& analysis, Json& json) {
  const bool wanted = !input.wishes.empty();
  const bool mapped = input.port.sl2vl.has_value();
  Table table({">VL", ">SHARE", ">WORST WAIT", ">DEFICIT: SHARE", ">WORST WAIT", wanted ? ">WANTED" : "",
               mapped ? "SLS" : ""});
  json["lanes"] = Json::array();
  for (std::size_t lane = 0; lane < tables::lane_count; ++lane) {
    if (!input.port.lanes[lane]) continue;
    const tables::LaneService& whole = analysis.whole[lane];
    const tables::LaneService& deficit = analysis.deficit[lane];
    Json entry{{"vl", lane},
               {"share", whole.share},
               {"max_wait_bytes", or_null(whole.max_wait_bytes)},
               {"deficit_share", deficit.share},
               {"deficit_max_wait_bytes", or_null(deficit.max_wait_bytes)}};
    std::vector<std::size_t> sls;
    for (std::size_t sl = 0; mapped && sl < sl_count; ++sl) {
      if (analysis.lane_of(sl) == lane) sls.push_back(sl);
    }
    if (mapped) entry["sls"] = sls;
    const auto wish = std::ranges::find(input.wishes, static_cast<Vl>(lane), &tables::LaneWish::vl);
    if (wish != input.wishes.end()) entry["wanted"] = wish->share;
    table.add({std::to_string(lane), percent(whole.share), wait_cell(whole.max_wait_bytes, input.rate),
               percent(deficit.share), wait_cell(deficit.max_wait_bytes, input.rate),
               wish != input.wishes.end() ? percent(wish->share) : "",
               fmt::format("{}", fmt::join(sls, ","))});
    json["lanes"].push_back(std::move(entry));
  }
  for (std::size_t sl = 0; mapped && sl < sl_count; ++sl) {
    const std::size_t lane = analysis.lane_of(sl);
    json["sls"].push_back({{"sl", sl},
                           {"vl", lane},
                           {"share", analysis.whole[lane].share},
                           {"max_wait_bytes", or_null(analysis.whole[lane].max_wait_bytes)}});
  }
  return table.text() + "\nEvery lane shown is busy" +
         (mapped ? ", and the SLs on a lane divide its share" : "") +
         ". DEFICIT is for an arbiter that repays overdrawn weight.\n";
}

// One SL over a whole path, under the worse arbiter variant at each hop.
struct PathService {
  Gbps gbps = std::numeric_limits<Gbps>::infinity();
  std::optional<double> latency_ns = 0;
  auto operator<=>(const PathService&) const = default;
};

PathService serve_path(const Fabric& fabric, const std::vector<PortId>& path,
                       const std::array<PortAnalysis, 3>& hops, std::size_t sl) {
  PathService service;
  for (const PortId port : path) {
    const PortAnalysis& hop = hops[port == path.front() ? 0 : port == path.back() ? 2 : 1];
    const std::size_t lane = hop.lane_of(sl);
    if (!hop.whole[lane].max_wait_bytes) return {0, std::nullopt};
    const Gbps rate = fabric[port].link.gbps();
    const std::int64_t bytes = *std::max(hop.whole[lane].max_wait_bytes, hop.deficit[lane].max_wait_bytes) +
                               hop.port.setup.packet_bytes[lane];
    service.gbps = std::min(service.gbps, rate * std::min(hop.whole[lane].share, hop.deficit[lane].share));
    *service.latency_ns += static_cast<double>(bytes) * 8 / rate;
  }
  return service;
}

Result<std::string> report_path(const Arguments& arguments, const AnalyzeInput& input, Json& json) {
  const std::array hops{PortAnalysis(input.hops[0]), PortAnalysis(input.hops[1]),
                        PortAnalysis(input.hops[2])};
  IBSHARE_TRY(subnet, load_subnet(arguments));
  const Fabric& fabric = subnet.fabric;
  const policy::HostIndex index(fabric, subnet.partitions);
  IBSHARE_TRY(source, formats::at({"--from"}, find_host(index, fabric, arguments.text("--from"))));
  IBSHARE_TRY(destination, formats::at({"--to"}, find_host(index, fabric, arguments.text("--to"))));
  if (source == destination) return fail({"--to"}, "this is the same port as --from", "name another");
  const bool given = arguments.has("--routes");
  const std::vector<PortId> path =
      trace(fabric,
            given ? std::move(subnet.routes)
                  : while_saying("Computing routes", [&] { return balanced_paths_between_hosts(fabric); }),
            source, fabric[destination].lid);
  if (path.empty())
    return fail({"--to"}, "no route leads there", "check the topology and the forwarding tables");

  std::string text =
      fmt::format("\nPath{}:\n", given ? "" : " (a shortest one; give --routes for the fabric's own)");
  json = {{"routes", given ? "given" : "computed"}};
  for (const PortId port : path) {
    text += fmt::format("  {} ({})\n", fabric.name(port), to_string(fabric[port].link));
    json["links"].push_back({{"name", fabric.name(port)}, {"gbps", fabric[port].link.gbps()}});
  }
  std::vector<std::pair<PathService, std::vector<std::size_t>>> rows;
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (!hops[0].port.lanes[hops[0].lane_of(sl)]) continue;
    const PathService service = serve_path(fabric, path, hops, sl);
    json["sls"].push_back(
        {{"sl", sl}, {"gbps", service.gbps}, {"max_latency_ns", or_null(service.latency_ns)}});
    const auto same = std::ranges::find_if(rows, [&](const auto& row) { return row.first == service; });
    (same == rows.end() ? rows.emplace_back(service, 0) : *same).second.push_back(sl);
  }
  Table table({">Gb/s", ">LATENCY BOUND", "SLS"});
  for (const auto& [service, sls] : rows) {
    table.add({fmt::format("{:.2f}", service.gbps),
               service.latency_ns ? Cell(time_on_wire(*service.latency_ns)) : Cell("starved", Tone::bad),
               fmt::format("{}", fmt::join(sls, ","))});
  }
  return text + "\n" + table.text() +
         "\nThe bound covers arbitration and sending, not the lane's own queue, credit stalls, cables or "
         "forwarding.\n";
}

Exit judge_wait_bounds(const AnalyzeInput& input, const PortAnalysis& analysis) {
  for (const tables::LaneWish& wish : input.wishes) {
    const std::optional<std::int64_t> wait = analysis.whole[raw(wish.vl)].max_wait_bytes;
    if (!wish.max_wait_bytes || wait <= *wish.max_wait_bytes) continue;
    return complain(
        {{"--max-wait"},
         fmt::format("no table keeps the wait of VL{} within {} bytes", raw(wish.vl), *wish.max_wait_bytes),
         fmt::format("the best is {}", wait_cell(wait, input.rate).text)},
        Exit::no);
  }
  return Exit::fine;
}

Result<Exit> run_analyze(const Arguments& arguments) {
  IBSHARE_TRY(input, load_analyze_input(arguments));
  const PortAnalysis analysis(input.port);
  Json json;
  std::string text = describe_setup(input.port.setup) + "\n" + report_lanes(input, analysis, json);
  if (arguments.has("--topology")) {
    IBSHARE_TRY(path, report_path(arguments, input, json["path"]));
    text += path;
  }
  json["vlarb_low"] = vlarb_json(input.port.setup.low);
  json["vlarb_high"] = vlarb_json(input.port.setup.high);
  json["high_limit"] = input.port.setup.high_limit;
  std::ranges::for_each(input.port.warnings, warn);
  for (const auto& hop : input.hops) std::ranges::for_each(hop.warnings, warn);
  json["warnings"] = warnings_given();
  print_result(arguments, json, text);
  return judge_wait_bounds(input, analysis);
}

}  // namespace

const Command analyze_command{
    "analyze",
    "Show what arbitration tables give each lane, or find a table for wanted shares",
    {{"--low", "VL:WEIGHT,...", "The low-priority table"},
     {"--high", "VL:WEIGHT,...", "The high-priority table"},
     {"--high-limit", "N", "0 to 255, in 4096 bytes (default 0)"},
     {"--sl2vl", "VL,...", "The lane of each SL"},
     {"--opensm-conf", "FILE", "Take the tables from OpenSM's options"},
     {"--port-type", "swe|ca|sw2sw", "  those for switch ports (default), adapters, or between switches"},
     {"--smpquery", "FILE", "Take them from smpquery vlarb, sl2vl and portinfo; - is standard input"},
     {"--lid", "LID", "Read them from a live port"},
     {"--port", "N", "  its number, on a switch"},
     {"--ca", "NAME", "  the local adapter to ask through"},
     {"--ca-port", "N", "  and its port"},
     {"--m-key-file", "FILE", "  a file that holds the M_Key"},
     {"--want", "VL:SHARE,...", "Find the table closest to these shares"},
     {"--max-wait", "VL:BOUND,...", "  within these waits, in bytes or like 1us"},
     {"--mtu", "BYTES", "Payload a packet (default 4096), or by lane like 0:2048,1:256"},
     {"--busy", "VL,...", "The lanes that have traffic (default: all)"},
     {"--lanes", "N", "The port's data lanes (OperVLs)"},
     {"--entries", "N", "The size of the port's tables"},
     {"--link", "TYPE", "Also show waits as times on a link like 4xEDR"},
     {"--topology", "FILE", "Follow a path through this output of ibnetdiscover"},
     {"--from", "HOST", "  from this host"},
     {"--to", "HOST", "  to this one"},
     {"--routes", "PATH", "  along these forwarding tables"},
     {"--node-name-map", "FILE", "  with your own names for nodes"},
     json_option},
    run_analyze,
    "ibshare analyze --low 0:64,1:128 --high 2:32\n  ibshare analyze --opensm-conf "
    "/etc/opensm/opensm.conf --lanes 4\n  ibshare analyze --want 0:50,1:30,2:20"};

}  // namespace ibshare::cli
