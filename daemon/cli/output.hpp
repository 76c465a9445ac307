#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/settings.hpp"

namespace ibshare::cli {

enum class Tone : std::uint8_t { plain, strong, faint, good, caution, bad };

// Only on a terminal, and never under NO_COLOR or TERM=dumb.
bool use_colour();
// Text from anywhere, made safe to print, and coloured if use_colour().
std::string paint(std::string_view text, Tone tone);

struct Cell {
  Cell(std::string content, Tone shown_as = Tone::plain) : text(std::move(content)), tone(shown_as) {}
  Cell(const char* content, Tone shown_as = Tone::plain) : text(content), tone(shown_as) {}

  std::string text;
  Tone tone;
};

// Aligned columns. Cells may hold untrusted text.
class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(const std::vector<std::string>& headings);

  void add(std::vector<Cell> row);
  [[nodiscard]] std::string text() const;

 private:
  std::vector<bool> to_right_;
  std::vector<std::vector<Cell>> rows_;
};

// 0.423 as "42.3%".
std::string percent(double fraction);
// "1 port", "2 ports"; `plural` only where it is not the noun and an s.
std::string counted(std::size_t count, std::string_view noun, std::string_view plural = {});

// [[lane, weight], ...]
nlohmann::ordered_json vlarb_json(const VlArbTable& table);

// One line on a pipe, indented on a terminal. Bytes that are not UTF-8 become U+FFFD.
void print_json(const nlohmann::ordered_json& value);

}  // namespace ibshare::cli
