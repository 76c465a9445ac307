#include "cli/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "fabric/topology.hpp"

namespace ibshare::cli {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::size_t columns_taken(std::string_view text) {
  return std::ranges::count_if(printable(text), [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

bool use_colour() {
  static const bool wanted = isatty(STDOUT_FILENO) != 0 && environment_value("NO_COLOR").empty() &&
                             environment_value("TERM") != "dumb";
  return wanted;
}

std::string paint(std::string_view text, Tone tone) {
  constexpr std::array<int, 6> codes{0, 1, 2, 32, 33, 31};
  if (tone == Tone::plain || !use_colour()) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[raw(tone)], printable(text));
}

Table::Table(const std::vector<std::string>& headings) : rows_(1) {
  for (const std::string& heading : headings) {
    to_right_.push_back(heading.starts_with('>'));
    rows_[0].emplace_back(heading.substr(to_right_.back() ? 1 : 0), Tone::strong);
  }
}

void Table::add(std::vector<Cell> row) {
  assert(row.size() <= to_right_.size());
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<std::size_t> widths(to_right_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columns_taken(row[i].text));
  }
  std::string out;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t padding = widths[i] - columns_taken(row[i].text);
      line.append(to_right_[i] ? padding : 0, ' ');
      line += paint(row[i].text, row[i].tone);
      line.append(to_right_[i] ? 2 : padding + 2, ' ');
    }
    out += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return out;
}

std::string percent(double fraction) { return fmt::format("{:.1f}%", fraction * 100); }

std::string counted(std::size_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

nlohmann::ordered_json vlarb_json(const VlArbTable& table) {
  auto entries = nlohmann::ordered_json::array();
  for (const VlArbEntry entry : table) entries.push_back({raw(entry.vl), entry.weight});
  return entries;
}

void print_json(const nlohmann::ordered_json& value) {
  const int indent = isatty(STDOUT_FILENO) != 0 ? 2 : -1;
  fmt::print("{}\n", value.dump(indent, ' ', true, nlohmann::ordered_json::error_handler_t::replace));
}

}  // namespace ibshare::cli
