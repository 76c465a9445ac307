#include "formats/port_tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/pasted.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

constexpr std::size_t most_typed_entries = 256;

Result<unsigned> parse_table_number(std::string_view text, unsigned most, std::string_view what) {
  IBSHARE_TRY(value, parse_c_number(text));
  if (value > most)
    return fail({}, fmt::format("{} is not a {}", quote(text), what),
                fmt::format("write one from 0 to {}", most));
  return static_cast<unsigned>(value);
}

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

class SmpqueryReader {
 public:
  Result<TypedPort> read(std::string_view text, const std::string& file) {
    for (Lines lines(text, file); const auto line = lines.next();)
      IBSHARE_CHECK(at(lines.where(), read_line(*line, lines.where())));
    if (!lanes_.empty()) return fail({file}, "the last VL row has no WEIGHT row", "paste all of the output");
    if (port_.low.entries.empty() && port_.high.entries.empty()) {
      return fail({file}, "no arbitration table is listed", "give the output of 'smpquery vlarb LID PORT'");
    }
    return std::move(port_);
  }

 private:
  Result<> read_line(std::string_view line, const Location& where) {
    Scanner scanner(line);
    scanner.take("#");
    if (scanner.take("VLArbitration tables:") || scanner.take("SL2VL table:") || scanner.take("Port info:"))
      IBSHARE_CHECK(read_heading(scanner.rest()));
    if (Scanner row = scanner; row.take("ports:") && row.skip_past("out"))
      IBSHARE_CHECK(note_port(row.number()));
    if (scanner.take("Low priority")) return start_table(port_.low, where);
    if (scanner.take("High priority")) return start_table(port_.high, where);
    if (scanner.take("WEIGHT") && scanner.take(":")) return read_weights(scanner.rest());
    if (scanner.take("ports:") && scanner.skip_past(":")) return read_sl2vl(scanner.rest(), where);
    if (scanner.take("VLHighLimit:")) port_.high_limit = small_number(scanner, 255);
    // "OperVLs:....VL0-3" or "OperVLs:....VL0"
    if (scanner.take("OperVLs:") && scanner.skip_past("VL0"))
      port_.lanes = 1 + (scanner.take("-") ? small_number(scanner, 14).value_or(0) : 0);
    if (scanner.skip_past("LowCap")) port_.low_entries = small_number(scanner, 64);
    if (scanner.skip_past("HighCap")) port_.high_entries = small_number(scanner, 64);
    if (scanner.take("VL") && scanner.take(":")) return read_row(scanner.rest(), 15, "lane", lanes_);
    return {};
  }

  // "Lid 2 port 39", or "DR path slid 0; dlid 0; 0,1 port 39"
  Result<> read_heading(std::string_view text) {
    const std::string address(trim(text.substr(0, text.find(" port "))));
    if (!address_.empty() && lower(address) != lower(address_)) return mixed(quote(address), quote(address_));
    address_ = address;
    Scanner scanner(text);
    return note_port(scanner.skip_past(" port ") ? scanner.number() : std::nullopt);
  }

  // An adapter's port may be given as 0.
  Result<> note_port(std::optional<std::uint64_t> number) {
    if (!number) return {};
    const auto [least, most] = std::minmax({*number, number_.value_or(*number)});
    if (least != most && (least != 0 || most > 2))
      return mixed(fmt::format("port {}", *number), fmt::format("port {}", *number_));
    number_ = most;
    return {};
  }

  static Result<> mixed(const std::string& here, const std::string& before) {
    return fail(
        {},
        fmt::format("this part is of {}, and an earlier one of {}: they are different ports", here, before),
        "give smpquery vlarb, sl2vl and portinfo the same LID and port");
  }

  static std::optional<int> small_number(Scanner& scanner, unsigned most) {
    while (scanner.take(".") || scanner.take(":")) continue;
    const auto value = scanner.number();
    return value && *value <= most ? std::optional(static_cast<int>(*value)) : std::nullopt;
  }

  static Result<> read_row(std::string_view row, unsigned most, std::string_view what,
                           std::vector<unsigned>& values) {
    values.clear();
    for (const std::string_view cell : split(row, "|")) {
      IBSHARE_TRY(value, parse_table_number(cell, most, what));
      values.push_back(value);
    }
    return {};
  }

  Result<> start_table(TypedTable& table, const Location& where) {
    if (!table.entries.empty())
      return fail({}, "the tables of a second port start here", "keep one port in a file");
    table.where = where;
    table_ = &table;
    return {};
  }

  Result<> read_weights(std::string_view row) {
    std::vector<unsigned> weights;
    IBSHARE_CHECK(read_row(row, 255, "weight", weights));
    if (table_ == nullptr)
      return fail({}, "no heading says whether this is the low or the high table", "paste all of the output");
    if (weights.size() != lanes_.size()) {
      return fail({}, fmt::format("{} weights stand under {} lanes", weights.size(), lanes_.size()),
                  "paste the rows whole, without wrapping");
    }
    if (table_->entries.size() + weights.size() > most_typed_entries)
      return fail({}, "the table is longer than any port's", "keep one port in a file");
    for (std::size_t i = 0; i < weights.size(); ++i) table_->entries.push_back({lanes_[i], weights[i]});
    lanes_.clear();
    return {};
  }

  // A switch lists a row for each input port. Port 0 comes first, and carries no tenant's traffic.
  Result<> read_sl2vl(std::string_view row, const Location& where) {
    IBSHARE_TRY(map, parse_sl2vl(row));
    if (++sl2vl_rows_ <= 2) std::tie(port_.sl2vl, port_.sl2vl_where) = std::tie(map, where);
    if (map != port_.sl2vl && port_.warnings.empty())
      port_.warnings.push_back({where, "SL2VL differs between input ports; that of port 1 is shown",
                                "paste only the row that you mean"});
    return {};
  }

  TypedPort port_;
  TypedTable* table_ = nullptr;
  std::vector<unsigned> lanes_;
  int sl2vl_rows_ = 0;
  std::string address_;
  std::optional<std::uint64_t> number_;
};

}  // namespace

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

Result<TypedPort> parse_smpquery(std::string_view text, const std::string& file) {
  return SmpqueryReader().read(Pasted(text).text(), file);
}

}  // namespace ibshare::formats
