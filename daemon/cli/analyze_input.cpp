#include "cli/analyze_input.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/live_port.hpp"
#include "cli/offline_input.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"
#include "mad/umad_transport.hpp"

namespace ibshare::cli {
namespace {

using formats::TypedPort;
using LaneValues = std::map<std::size_t, std::string_view>;

// "0:2048,1:4096". The values point into the text.
Result<LaneValues> split_by_lane(std::string_view text, std::string_view example) {
  LaneValues values;
  for (const std::string_view item : formats::split(text, ",")) {
    const auto parts = formats::split(item, ":");
    if (parts.size() != 2)
      return fail({}, formats::quote(item) + " names no lane", fmt::format("write it like {}", example));
    IBSHARE_TRY(lane, formats::parse_integer(parts[0], 0, 14));
    if (!values.emplace(lane, parts[1]).second)
      return fail({}, fmt::format("lane {} is named twice", lane), "name it once");
  }
  if (values.empty()) return fail({}, "no lane is named", fmt::format("write it like {}", example));
  return values;
}

// "2048", or "0:2048,1:256" with the others at 4096.
Result<std::array<int, tables::lane_count>> parse_packet_sizes(std::string_view text) {
  const bool by_lane = text.find(':') != std::string_view::npos;
  IBSHARE_TRY(values, by_lane ? split_by_lane(text, "0:2048,1:4096") : LaneValues{});
  std::array<int, tables::lane_count> sizes{};
  for (std::size_t lane = 0; lane < sizes.size(); ++lane) {
    IBSHARE_TRY(mtu, formats::parse_integer(!by_lane                ? text
                                            : values.contains(lane) ? values[lane]
                                                                    : "4096",
                                            1, max_mtu_bytes));
    sizes[lane] = static_cast<int>(mtu) + packet_overhead_bytes;
  }
  return sizes;
}

Result<std::array<int, tables::lane_count>> busy_packet_sizes(const Arguments& arguments) {
  IBSHARE_TRY(sizes, arguments.as("--mtu", parse_packet_sizes, "4096"));
  if (!arguments.has("--busy")) return sizes;
  std::array<int, tables::lane_count> busy{};
  const std::string typed = arguments.text("--busy");
  for (const std::string_view item : formats::split(typed, ",")) {
    IBSHARE_TRY(lane, formats::at({"--busy"}, formats::parse_integer(item, 0, 14)));
    busy[lane] = sizes[lane];
  }
  return busy;
}

Result<std::vector<tables::LaneWish>> parse_wishes(std::string_view text) {
  IBSHARE_TRY(values, split_by_lane(text, "0:50,1:30,2:20"));
  std::vector<tables::LaneWish> wishes;
  double total = 0;
  for (auto [lane, typed] : values) {
    if (typed.ends_with('%')) typed.remove_suffix(1);
    IBSHARE_TRY(share, formats::parse_number(typed));
    if (share <= 0 || share > 1e9)
      return fail({}, fmt::format("lane {} wants {:g}", lane, share),
                  "write a positive share, or leave the lane out");
    wishes.push_back({static_cast<Vl>(lane), share});
    total += share;
  }
  for (tables::LaneWish& wish : wishes) wish.share /= total;
  return wishes;
}

// "2:8244" in bytes, or "2:1us".
Result<> add_wait_bounds(std::string_view text, std::optional<Gbps> rate,
                         std::vector<tables::LaneWish>& wishes) {
  IBSHARE_TRY(values, split_by_lane(text, "2:8244 or 2:1us"));
  for (const auto& [lane, typed] : values) {
    const auto wish = std::ranges::find(wishes, static_cast<Vl>(lane), &tables::LaneWish::vl);
    if (wish == wishes.end())
      return fail({}, fmt::format("lane {} wants no share", lane), "name it in --want");
    if (const auto bytes = formats::parse_integer(typed, 0, 1'000'000'000)) {
      wish->max_wait_bytes = *bytes;
      continue;
    }
    IBSHARE_TRY(time, formats::parse_duration(typed));
    if (!rate) return fail({}, "a time depends on the link", "give --link, or write bytes");
    wish->max_wait_bytes = static_cast<int>(std::min(static_cast<double>(time.count()) * *rate / 8, 1e9));
  }
  return {};
}

Result<TypedPort> port_from_wishes(const Arguments& arguments, AnalyzeInput& input) {
  IBSHARE_TRY(entries, arguments.integer("--entries", 1, 64, 8));
  IBSHARE_TRY(wishes, arguments.as("--want", parse_wishes));
  if (std::ssize(wishes) > entries) {
    return fail({"--want"}, fmt::format("{} lanes need more than {} entries", wishes.size(), entries),
                "name fewer, or give the port's size with --entries");
  }
  if (arguments.has("--max-wait"))
    IBSHARE_CHECK(
        formats::at({"--max-wait"}, add_wait_bounds(arguments.text("--max-wait"), input.rate, wishes)));
  input.wishes = wishes;
  TypedPort port{.low = {.where = {"--want"}}};
  for (const VlArbEntry entry : tables::best_table(wishes, entries))
    port.low.entries.push_back({raw(entry.vl), entry.weight});
  return port;
}

Result<TypedPort> port_from_conf(const std::string& file, std::string_view port_type) {
  if (port_type != "swe" && port_type != "ca" && port_type != "sw2sw")
    return fail({"--port-type"}, "unknown value " + formats::quote(port_type), "write swe, ca or sw2sw");
  IBSHARE_TRY(options, formats::parse_file(formats::parse_opensm_options, file, formats::max_options_bytes));
  IBSHARE_TRY(port, formats::port_from_options(options, port_type, file));
  // OpenSM cuts its tables to each port's size, so one must be assumed.
  port.lanes = port.lanes.value_or(8);
  port.low_entries = port.high_entries = 8;
  return port;
}

Result<TypedPort> port_from_fabric(const Arguments& arguments) {
  IBSHARE_TRY(lid, arguments.integer("--lid", 1, raw(last_unicast_lid), 0));
  IBSHARE_TRY(number, arguments.integer("--port", 0, 254, 0));
  IBSHARE_TRY(local_number, arguments.integer("--ca-port", 1, 254, 0));
  IBSHARE_TRY(keys, mad::read_keys({.m_key = arguments.text("--m-key-file")}));
  IBSHARE_TRY(transport, mad::UmadTransport::open({.port = {arguments.text("--ca"), local_number},
                                                   .classes = {mad::Class::subnet}}));
  return read_live_port(*transport, keys, static_cast<Lid>(lid), number);
}

Result<TypedPort> port_from_source(const Arguments& arguments, AnalyzeInput& input) {
  if (arguments.has("--want")) return port_from_wishes(arguments, input);
  if (arguments.has("--opensm-conf"))
    return port_from_conf(arguments.text("--opensm-conf"), arguments.text("--port-type", "swe"));
  if (arguments.has("--lid")) return port_from_fabric(arguments);
  if (!arguments.has("--smpquery")) return TypedPort{};
  const std::string file = arguments.text("--smpquery") == "-" ? "/dev/stdin" : arguments.text("--smpquery");
  IBSHARE_TRY(port, formats::parse_file(formats::parse_smpquery, file, formats::max_options_bytes));
  if (!port.high_limit && !arguments.has("--high-limit")) {
    port.warnings.push_back({{file},
                             "the high limit is not listed, and is taken as 0",
                             "add the output of 'smpquery portinfo', or give --high-limit"});
  }
  return port;
}

// Flags replace what the source says, to try a change.
Result<tables::FittedPort> fit_with_flags(TypedPort port, const Arguments& arguments) {
  for (const auto& [name, table] : {std::pair("--low", &port.low), std::pair("--high", &port.high)}) {
    if (!arguments.has(name)) continue;
    IBSHARE_TRY(typed, formats::parse_vlarb(arguments.text(name), {name}));
    if (typed.entries.empty()) return fail({name}, "the table is empty", "write it like 0:64,1:128");
    *table = typed;
  }
  if (arguments.has("--sl2vl")) {
    IBSHARE_TRY(map, arguments.as("--sl2vl", formats::parse_sl2vl));
    port.sl2vl = map;
    port.sl2vl_where = {"--sl2vl"};
  }
  IBSHARE_TRY(high_limit, arguments.integer("--high-limit", 0, 255, port.high_limit.value_or(0)));
  IBSHARE_TRY(lanes, data_lanes(arguments, 0));
  IBSHARE_TRY(entries, arguments.integer("--entries", 1, 64, 0));
  port.high_limit = high_limit;
  if (lanes > 0) port.lanes = lanes;
  if (entries > 0) port.low_entries = port.high_entries = entries;
  IBSHARE_TRY(sizes, busy_packet_sizes(arguments));
  return tables::fit_to_port(port, sizes);
}

Result<> check_analyze_usage(const Arguments& arguments) {
  const auto given = [&](std::initializer_list<const char*> names) {
    return std::ranges::count_if(names, [&](const char* name) { return arguments.has(name); });
  };
  const auto sources = given({"--want", "--opensm-conf", "--smpquery", "--lid"});
  const bool typed = given({"--low", "--high"}) > 0;
  if (sources > 1 || (sources == 0 && !typed) || (typed && arguments.has("--want"))) {
    return fail({}, "analyze needs one source of tables",
                "give --low and --high, --opensm-conf, --smpquery, --lid or --want");
  }
  using Need = std::pair<const char*, const char*>;
  for (const auto& [option, needed] :
       {Need("--max-wait", "--want"), Need("--port-type", "--opensm-conf"), Need("--port", "--lid"),
        Need("--ca", "--lid"), Need("--ca-port", "--lid"), Need("--m-key-file", "--lid"),
        Need("--topology", "--from"), Need("--from", "--to"), Need("--to", "--topology"),
        Need("--routes", "--topology"), Need("--node-name-map", "--topology")}) {
    if (arguments.has(option) && !arguments.has(needed))
      return fail({option}, "this means nothing alone", fmt::format("give {} too", needed));
  }
  return {};
}

}  // namespace

Result<AnalyzeInput> load_analyze_input(const Arguments& arguments) {
  IBSHARE_CHECK(check_analyze_usage(arguments));
  AnalyzeInput input;
  if (arguments.has("--link")) {
    IBSHARE_TRY(link, arguments.as("--link", formats::parse_link_type));
    input.rate = link.gbps();
  }
  IBSHARE_TRY(typed, port_from_source(arguments, input));
  IBSHARE_TRY(port, fit_with_flags(typed, arguments));
  input.hops.fill(input.port = port);
  if (arguments.has("--opensm-conf") && arguments.has("--topology")) {
    constexpr std::array types{"ca", "sw2sw", "swe"};
    std::optional<int> adapter_lanes;
    for (std::size_t hop = 0; hop < types.size(); ++hop) {
      IBSHARE_TRY(given, port_from_conf(arguments.text("--opensm-conf"), types[hop]));
      if (hop == 0) adapter_lanes = given.lanes;
      if (hop == 2) given.lanes = adapter_lanes;
      IBSHARE_TRY(fitted, fit_with_flags(given, arguments));
      input.hops[hop] = fitted;
    }
  }
  return input;
}

}  // namespace ibshare::cli
