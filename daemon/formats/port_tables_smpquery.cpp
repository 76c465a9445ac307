// One port's tables, from what smpquery prints.
#include <fmt/core.h>

#include <algorithm>

#include "formats/pasted.hpp"
#include "formats/port_tables.hpp"
#include "formats/text.hpp"

namespace ibshare::formats {
namespace {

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

Result<TypedPort> parse_smpquery(std::string_view text, const std::string& file) {
  return SmpqueryReader().read(Pasted(text).text(), file);
}

}  // namespace ibshare::formats
