#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "formats/file.hpp"

namespace ibshare::formats {

// Text as the parsers want it: no byte-order mark, and every line ending in "\n". UTF-16 with a mark, which
// PowerShell writes, becomes UTF-8; other bytes stay as they are. `file` is for messages.
Result<std::string> to_text(std::string bytes, const std::string& file);
// read_file(), then to_text().
Result<std::string> read_text_file(const std::filesystem::path& path, std::size_t max_bytes);

// A file through one of this folder's parsers, which take its text, its name and then `more`.
template <class Parser, class... More>
auto parse_file(Parser parse, const std::filesystem::path& path, std::size_t max_bytes, const More&... more) {
  return read_text_file(path, max_bytes).and_then([&](const auto& text) {
    return parse(text, path, more...);
  });
}

// The bytes of a no-break or thin space at the start, as text from web pages has them, or 0.
std::size_t leading_space(std::string_view text);
// Without blanks at either end, those included.
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
// The trimmed pieces between any of the separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
// Input for a message: in quotes, cut short, and safe to print.
std::string quote(std::string_view text);
// The candidate that a typing slip could have turned into `word`.
std::optional<std::string_view> closest(std::string_view word, std::span<const std::string_view> candidates);
// The least different, however far. There must be one.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

// Gives a place to an error that has none.
template <class T>
Result<T> at(const Location& where, Result<T> result) {
  if (!result && result.error().where.file.empty()) result.error().where = where;
  return result;
}

// Steps through a text's lines, trimmed.
class Lines {
 public:
  Lines(std::string_view text, std::string file) : rest_(text), where_{std::move(file)} {}

  std::optional<std::string_view> next();
  // Of the line last returned.
  [[nodiscard]] const Location& where() const { return where_; }

 private:
  std::string_view rest_;
  Location where_;
};

// Reads a line from the left. Every step skips blanks first, and consumes nothing else if it fails.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(trim(text)) {}

  // In any letter case.
  bool take(std::string_view literal);
  // In base 16, "0x" may come first.
  std::optional<std::uint64_t> number(int base = 10);
  // Up to the next blank.
  std::string_view word();
  // Moves past the next occurrence of a literal, in any letter case.
  bool skip_past(std::string_view literal);
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  void advance(std::size_t count) { rest_ = trim(rest_.substr(count)); }

  std::string_view rest_;
};

}  // namespace ibshare::formats
