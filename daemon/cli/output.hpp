#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "cli/command.hpp"
#include "fabric/settings.hpp"

struct libscols_table;

namespace ibshare::cli {

enum class Tone : std::uint8_t { plain, strong, faint, good, caution, bad };

// Whether the descriptor is a terminal, and TERM is not "dumb".
bool takes_escapes(int descriptor);
// Text from anywhere, made safe to print. It is coloured only on a terminal, and never under NO_COLOR.
std::string paint(std::string_view text, Tone tone);
// A value of a reply, safe to print: a string without its quotes, and "-" for null.
std::string plain(const Json& value);

struct Cell {
  Cell(std::string content, Tone shown_as = Tone::plain) : text(std::move(content)), tone(shown_as) {}
  Cell(const char* content, Tone shown_as = Tone::plain) : text(content), tone(shown_as) {}
  Cell(const Json& value, Tone shown_as = Tone::plain) : text(plain(value)), tone(shown_as) {}

  std::string text;
  Tone tone;
};

// Of a fraction, and of Gb/s. Null is a faint dash.
Cell share_cell(const Json& share);
Cell rate_cell(const Json& gbps);
// An object's "gbps", or else its "gbps_range" as "4.0-12.8".
Cell measured_cell(const Json& object);
// The least that it can be; 0 if nothing is known.
double least_gbps(const Json& object);

// Aligned columns. Cells may hold untrusted text.
class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(const std::vector<std::string>& headings);

  void add(const std::vector<Cell>& row);
  void hide(std::size_t column);
  [[nodiscard]] std::string text() const;

 private:
  std::shared_ptr<libscols_table> table_;
};

// 0.423 as "42.3%".
std::string percent(double fraction);
// "1 port", "2 ports"; `plural` only where it is not the noun and an s.
std::string counted(std::size_t count, std::string_view noun, std::string_view plural = {});
// "a, b and 4 more"
std::string listed(const std::vector<std::string>& names, std::size_t most = SIZE_MAX);
// "30%, 5 Gb/s a port"
std::string guarantee_text(double share, double gbps, double per_port);

// [[lane, weight], ...]
Json vlarb_json(const VlArbTable& table);

// Stored text, safe to print, with its lines and tabs.
void print_document(std::string_view text);
// One line on a pipe, indented on a terminal. Bytes that are not UTF-8 become U+FFFD.
void print_json(const Json& value);
// The one or the other, as --json says.
void print_result(const Arguments& arguments, const Json& json, std::string_view text);

// To standard error. `reason` is the daemon's word for a failure of its own.
Exit complain(const Error& error, Exit code, const std::string& reason = "");
// The last complaint as JSON, unless the command has printed JSON of its own.
void print_complaint_json();
// Each only once.
void warn(const Error& warning);
// Those so far, for a command's JSON.
Json warnings_given();

}  // namespace ibshare::cli
