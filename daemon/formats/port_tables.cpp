#include "formats/port_tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

// qos_swe_NAME, or else qos_NAME. A port between switches is a switch port too.
const OpensmOption* qos_option(const OpensmOptions& options, std::string_view port_type,
                               std::string_view name) {
  for (const std::string& key : {fmt::format("qos_{}_{}", port_type, name),
                                 fmt::format("qos_{}_{}", port_type == "sw2sw" ? "swe" : port_type, name),
                                 fmt::format("qos_{}", name)}) {
    const OpensmOption* option = options.find(key);
    if (option != nullptr && option->value != "-1") return option;
  }
  return nullptr;
}

// By default lane 0 has the high table to itself, and the other lanes share the low one.
Result<TypedTable> table_from_option(const OpensmOption* option, bool high, const std::string& file) {
  if (option != nullptr) return parse_vlarb(option->value, option->where);
  TypedTable table{.where = {file}, .is_default = true};
  for (unsigned lane = 0; lane < 15; ++lane) table.entries.push_back({lane, (lane == 0) == high ? 4U : 0U});
  return table;
}

// Options that hold for another type of port are easily taken for this one's.
void note_other_types(const OpensmOptions& options, std::string_view port_type, const std::string& file,
                      TypedPort& port) {
  const auto set_for = [&](std::string_view type, std::initializer_list<const char*> names) {
    const OpensmOption* found = nullptr;
    for (const char* name : names) {
      const OpensmOption* option = options.find(fmt::format("qos_{}_{}", type, name));
      if (option != nullptr && option->value != "-1") found = option;
    }
    return found;
  };
  if (const OpensmOption* trunk = set_for("sw2sw", {"high_limit", "sl2vl", "vlarb_high", "vlarb_low"});
      trunk != nullptr && port_type == "swe") {
    port.warnings.push_back({trunk->where,
                             "under NVIDIA's subnet manager, qos_sw2sw options hold between switches",
                             "see those ports with --port-type sw2sw; a path uses them"});
  }
  if (!port.low.is_default || !port.high.is_default) return;
  Error warning{{file},
                fmt::format("no arbitration table is set for {} ports, so these are OpenSM's defaults",
                            port_type == "ca" ? "adapter" : "switch")};
  for (const char* type : {"sw2sw", "swe", "ca"}) {
    if (set_for(type, {"vlarb_high", "vlarb_low"}) != nullptr)
      warning.remedy = fmt::format("see the one that is set with --port-type {}", type);
  }
  port.warnings.push_back(warning);
}

}  // namespace

Result<unsigned> parse_table_number(std::string_view text, unsigned most, std::string_view what) {
  IBSHARE_TRY(value, parse_c_number(text));
  if (value > most)
    return fail({}, fmt::format("{} is not a {}", quote(text), what),
                fmt::format("write one from 0 to {}", most));
  return static_cast<unsigned>(value);
}

Result<TypedTable> parse_vlarb(std::string_view text, const Location& where) {
  TypedTable table{.where = where};
  for (const std::string_view item : split(text, ",")) {
    const auto parts = split(item, ":");
    if (parts.size() != 2)
      return fail(where, quote(item) + " is not LANE:WEIGHT", "write the table like 0:64,1:128");
    IBSHARE_TRY(lane, at(where, parse_table_number(parts[0], 15, "lane")));
    IBSHARE_TRY(weight, at(where, parse_table_number(parts[1], 1'000'000, "weight")));
    if (table.entries.size() == most_typed_entries)
      return fail(where, "the table is longer than any port's", "write 64 entries at most");
    table.entries.push_back({lane, weight});
  }
  return table;
}

Result<Sl2Vl> parse_sl2vl(std::string_view text) {
  const auto items = split(text, ",|");
  if (items.empty() || items.size() > sl_count)
    return fail({}, fmt::format("{} lanes are listed for 16 SLs", items.size()),
                "write one for each, like 0,1,2,3");
  Sl2Vl map{};
  for (std::size_t sl = 0; sl < items.size(); ++sl) {
    IBSHARE_TRY(lane, parse_table_number(items[sl], 15, "lane"));
    map[sl] = static_cast<Vl>(lane);
  }
  return map;
}

std::string format_vlarb(const VlArbTable& table) {
  std::string text;
  for (const VlArbEntry entry : table)
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", raw(entry.vl), entry.weight);
  return text;
}

std::string format_sl2vl(const Sl2Vl& map) {
  return fmt::format("{}", fmt::join(map | std::views::transform(raw<Vl>), ","));
}

Result<TypedPort> port_from_options(const OpensmOptions& options, std::string_view port_type,
                                    const std::string& file) {
  IBSHARE_TRY(low, table_from_option(qos_option(options, port_type, "vlarb_low"), false, file));
  IBSHARE_TRY(high, table_from_option(qos_option(options, port_type, "vlarb_high"), true, file));
  const OpensmOption default_map{"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7"};
  const OpensmOption* typed_map = qos_option(options, port_type, "sl2vl");
  const OpensmOption& map_option = typed_map != nullptr ? *typed_map : default_map;
  IBSHARE_TRY(map, at(map_option.where, parse_sl2vl(map_option.value)));
  TypedPort port{low, high, map, 0};
  port.sl2vl_where = map_option.where;
  if (const OpensmOption* limit = qos_option(options, port_type, "high_limit")) {
    IBSHARE_TRY(value, at(limit->where, parse_table_number(limit->value, 255, "high limit")));
    port.high_limit = static_cast<int>(value);
  }
  note_other_types(options, port_type, file, port);
  // An adapter's link ends at a switch.
  for (const NodeType type :
       {NodeType::switch_node, port_type == "ca" ? NodeType::adapter : NodeType::switch_node}) {
    IBSHARE_TRY(limit, lane_limit(options, type));
    if (limit.lanes < port.lanes.value_or(15)) port.lanes = limit.lanes;
  }
  std::ranges::copy(unmodelled_options(options), std::back_inserter(port.warnings));
  if (const OpensmOption* qos = options.find("qos"); qos == nullptr || qos->value != "TRUE") {
    port.warnings.push_back({qos != nullptr ? qos->where : Location{file},
                             "qos is not TRUE, so OpenSM programs none of this unless it is started with -Q",
                             "set 'qos TRUE', or analyze a live port to see what it holds"});
  }
  return port;
}

}  // namespace ibshare::formats
