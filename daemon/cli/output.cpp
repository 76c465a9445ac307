#include "cli/output.hpp"

#include <fmt/format.h>
#include <libsmartcols.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <clocale>
#include <cstdlib>
#include <set>

#include "cli/activity.hpp"
#include "fabric/topology.hpp"

namespace ibshare::cli {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Null for text that keeps the terminal's own colour.
const char* escape_for(Tone tone) {
  constexpr std::array<const char*, 6> codes{nullptr,    "\x1b[1m",  "\x1b[2m",
                                             "\x1b[32m", "\x1b[33m", "\x1b[31m"};
  static const bool wanted = takes_escapes(STDOUT_FILENO) && environment_value("NO_COLOR").empty();
  return wanted ? codes[raw(tone)] : nullptr;
}

std::vector<std::string> given_warnings;
Json last_complaint;
bool json_printed = false;

}  // namespace

bool takes_escapes(int descriptor) { return isatty(descriptor) != 0 && environment_value("TERM") != "dumb"; }

std::string paint(std::string_view text, Tone tone) {
  return escape_for(tone) == nullptr ? printable(text) : escape_for(tone) + printable(text) + "\x1b[0m";
}

std::string plain(const Json& value) {
  return value.is_null() ? "-" : value.is_string() ? printable(value.get<std::string>()) : value.dump();
}

Cell share_cell(const Json& share) { return share.is_null() ? Cell("-", Tone::faint) : percent(share); }

Cell rate_cell(const Json& gbps) {
  return gbps.is_null() ? Cell("-", Tone::faint) : fmt::format("{:.1f}", gbps.get<double>());
}

Cell measured_cell(const Json& object) {
  const Json range = object.value("gbps_range", Json());
  if (!object.at("gbps").is_null() || range.is_null()) return rate_cell(object.at("gbps"));
  return rate_cell(range.at(0)).text + "-" + rate_cell(range.at(1)).text;
}

double least_gbps(const Json& object) {
  if (!object.at("gbps").is_null()) return object.at("gbps");
  const Json range = object.value("gbps_range", Json());
  return range.is_null() ? 0 : range.at(0).get<double>();
}

// The headings go in as a row, since the library pads its own heading line to the full width.
Table::Table(const std::vector<std::string>& headings) : table_(scols_new_table(), scols_unref_table) {
  scols_table_enable_noheadings(table_.get(), 1);
  scols_table_enable_minout(table_.get(), 1);
  scols_table_enable_colors(table_.get(), 1);
  scols_table_set_termforce(table_.get(), SCOLS_TERMFORCE_NEVER);
  scols_table_set_column_separator(table_.get(), "  ");
  std::vector<Cell> row;
  for (const std::string& heading : headings) {
    const bool to_right = heading.starts_with('>');
    scols_table_new_column(table_.get(), nullptr, 0, to_right ? SCOLS_FL_RIGHT : 0);
    row.emplace_back(heading.substr(to_right ? 1 : 0), Tone::strong);
  }
  add(row);
}

void Table::add(const std::vector<Cell>& row) {
  assert(row.size() <= scols_table_get_ncols(table_.get()));
  libscols_line* line = scols_table_new_line(table_.get(), nullptr);
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (row[i].text.empty()) continue;
    scols_line_set_data(line, i, printable(row[i].text).c_str());
    scols_cell_set_color(scols_line_get_cell(line, i), escape_for(row[i].tone));
  }
}

void Table::hide(std::size_t column) {
  scols_column_set_flags(scols_table_get_column(table_.get(), column), SCOLS_FL_HIDDEN);
}

std::string Table::text() const {
  // Names are UTF-8, whatever the user's locale says.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  char* text = nullptr;
  scols_print_table_to_string(table_.get(), &text);
  uselocale(before);
  return fmt::format("{}\n", std::unique_ptr<char, void (*)(void*)>(text, std::free).get());
}

std::string percent(double fraction) { return fmt::format("{:.1f}%", fraction * 100); }

std::string counted(std::size_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t named = std::min(most, names.size());
  return fmt::format("{}{}", fmt::join(names.begin(), names.begin() + named, ", "),
                     named < names.size() ? fmt::format(" and {} more", names.size() - named) : "");
}

std::string guarantee_text(double share, double gbps, double per_port) {
  std::vector<std::string> parts;
  if (share > 0) parts.push_back(fmt::format("{:g}%", share * 100));
  if (gbps > 0) parts.push_back(fmt::format("{:g} Gb/s", gbps));
  if (per_port > 0) parts.push_back(fmt::format("{:g} Gb/s a port", per_port));
  return parts.empty() ? "-" : listed(parts);
}

Json vlarb_json(const VlArbTable& table) {
  auto entries = Json::array();
  for (const VlArbEntry entry : table) entries.push_back({raw(entry.vl), entry.weight});
  return entries;
}

void print_document(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    fmt::print("{}{}", printable(text.substr(0, end)), text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void print_json(const Json& value) {
  json_printed = true;
  const int indent = isatty(STDOUT_FILENO) != 0 ? 2 : -1;
  fmt::print("{}\n", value.dump(indent, ' ', true, Json::error_handler_t::replace));
}

void print_result(const Arguments& arguments, const Json& json, std::string_view text) {
  arguments.json() ? print_json(json) : fmt::print("{}", text);
}

Exit complain(const Error& error, Exit code, const std::string& reason) {
  if (code != Exit::fine) {
    constexpr std::array reasons{"", "conflict", "bad-request", "unreachable"};
    last_complaint = {{"code", code},
                      {"reason", reason.empty() ? reasons[raw(code)] : reason},
                      {"file", error.where.file},
                      {"line", error.where.line},
                      {"what", error.what},
                      {"remedy", error.remedy}};
  }
  const auto room = Activity::make_room();
  // So that the two streams keep their order when they go to one place.
  std::fflush(stdout);
  fmt::print(stderr, "{}{}\n", error.where.file.empty() ? "ibshare: " : "", printable(error.text()));
  return code;
}

void print_complaint_json() {
  if (!json_printed && !last_complaint.is_null()) print_json({{"error", last_complaint}});
}

Json warnings_given() { return given_warnings; }

void warn(const Error& warning) {
  static std::set<std::string> seen;
  if (!seen.insert(warning.text()).second) return;
  given_warnings.push_back(warning.text());
  complain({warning.where, "warning: " + warning.what, warning.remedy}, Exit::fine);
}

}  // namespace ibshare::cli
