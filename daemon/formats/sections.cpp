#include "formats/sections.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ibshare::formats {
namespace {

constexpr std::string_view cell_separators = ",;\t";

// The tools do not escape what a host puts in its description, so a quote ends a cell only before a
// separator.
void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  for (bool more = true; more;) {
    std::size_t end = line.find(separator);
    const bool quoted = trim(line.substr(0, end)).starts_with('"');
    const auto closed = [&] { return trim(line.substr(0, end)).substr(1).ends_with('"'); };
    while (quoted && end != std::string_view::npos && !closed()) end = line.find(separator, end + 1);
    const std::string_view cell = trim(line.substr(0, end));
    cells.push_back(quoted && closed() ? cell.substr(1, cell.size() - 2) : cell);
    more = end != std::string_view::npos;
    line.remove_prefix(more ? end + 1 : 0);
  }
}

// A spreadsheet pads every line with separators, and may quote it.
bool is_marker(std::string_view line, const std::string& marker) {
  Scanner scanner(line);
  scanner.take("\"");
  return scanner.take(marker) && scanner.rest().find_first_not_of("\",;\t ") == std::string_view::npos;
}

}  // namespace

std::optional<std::uint64_t> SectionRow::known(std::size_t column) const {
  Scanner scanner(cells[column]);
  const auto value = scanner.take("0x") ? scanner.number(16) : scanner.number();
  // A spreadsheet may have saved 8 as 8.0.
  if (scanner.take(".")) {
    while (scanner.take("0")) continue;
  }
  return scanner.rest().empty() ? value : std::nullopt;
}

Result<> SectionRow::check_numbers() const {
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::string_view cell = cells[column];
    if (known(column) || cell.empty() || cell == "-1" || lower(cell) == "n/a") continue;
    IBSHARE_CHECK(number(column, 0, UINT64_MAX));
  }
  return {};
}

Result<std::uint64_t> SectionRow::number(std::size_t column, std::uint64_t least, std::uint64_t most) const {
  if (const auto value = known(column); value && *value >= least && *value <= most) return *value;
  return fail(where, fmt::format("{} is not a valid {}", quote(cells[column]), columns[column]),
              "give the file as it was written, unedited");
}

Result<> read_section(std::string_view text, const std::string& file, std::string_view name,
                      std::initializer_list<std::string_view> columns, std::size_t required,
                      const std::function<Result<>(const SectionRow&)>& visit) {
  const std::string start = fmt::format("START_{}", name);
  const std::string end = fmt::format("END_{}", name);
  Lines lines(text, file);
  std::optional<std::string_view> line = lines.next();
  while (line && !is_marker(*line, start)) line = lines.next();
  if (!line) return fail({file}, "there is no table " + start, "check that it is the right file, and whole");

  SectionRow row{{}, columns.begin(), {file}};
  std::vector<std::string_view> cells;
  std::vector<std::size_t> places;
  std::size_t needed = 0;
  char separator = ',';
  while ((line = lines.next())) {
    if (is_marker(*line, end)) return {};
    if (is_marker(*line, "") || line->starts_with('#')) continue;
    row.where.line = lines.where().line;
    const bool heading = places.empty();
    if (const std::size_t at = line->find_first_of(cell_separators); heading && at != std::string_view::npos)
      separator = (*line)[at];
    split_cells(*line, separator, cells);
    if (heading) {
      for (const std::string_view column : columns) {
        const std::size_t place = std::ranges::find(cells, lower(column), lower) - cells.begin();
        if (place == cells.size() && places.size() < required) {
          return fail(row.where, fmt::format("the table {} has no column {}", name, column),
                      "give the file as it was written, unedited");
        }
        places.push_back(place < cells.size() ? place : SIZE_MAX);
        if (place < cells.size()) needed = std::max(needed, place + 1);
      }
      continue;
    }
    if (cells.size() < needed) break;
    row.cells.clear();
    for (const std::size_t place : places) row.cells.push_back(place < cells.size() ? cells[place] : "");
    IBSHARE_CHECK(visit(row));
  }
  return fail(lines.where(), fmt::format("the table {} breaks off here", name),
              "the dump is cut short or edited, so copy all of it again");
}

}  // namespace ibshare::formats
