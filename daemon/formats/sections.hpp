#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text.hpp"

// The files of NVIDIA's tools that hold several tables, each as START_NAME, a heading, rows and END_NAME.
namespace ibshare::formats {

struct SectionRow {
  std::vector<std::string_view> cells;  // in the order asked for, without quotes; they point into the text
  const std::string_view* columns = nullptr;
  Location where;

  // Decimal, or hexadecimal after "0x". Empty for N/A, and for a column that the file lacks.
  [[nodiscard]] std::optional<std::uint64_t> known(std::size_t column) const;
  // Fails for a cell that is neither a number nor marked as unknown, which known() would pass over.
  [[nodiscard]] Result<> check_numbers() const;
  [[nodiscard]] Result<std::uint64_t> number(std::size_t column, std::uint64_t least,
                                             std::uint64_t most) const;
  [[nodiscard]] Result<std::uint64_t> guid(std::size_t column) const { return number(column, 0, UINT64_MAX); }
};

// Visits one table's rows. Columns go by name, in any letter case; those after the first `required` may be
// absent. Fails if the table is missing or has no end.
Result<> read_section(std::string_view text, const std::string& file, std::string_view name,
                      std::initializer_list<std::string_view> columns, std::size_t required,
                      const std::function<Result<>(const SectionRow&)>& visit);

}  // namespace ibshare::formats
