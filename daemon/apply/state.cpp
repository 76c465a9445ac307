#include "apply/state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "mad/congestion_attributes.hpp"
#include "mad/subnet_attributes.hpp"

// The format, with every value in hexadecimal as it is on the wire, and "-" for an empty one:
//
//   ibshare-originals 2
//   lanes NODE_GUID PORT LOW HIGH MAP...
//   cc NODE_GUID PORT SETTING BLOCK...
//   limits NODE_GUID PORT WORDS
//   end LINES
//
// Version 1 has no limits. It is still written when there are none, so that an earlier release can read it.
namespace ibshare::apply {
namespace {

constexpr std::string_view originals_name = "ibshare-originals";
constexpr std::size_t map_bytes = sl_count / 2;
constexpr std::size_t most_table_bytes = 4 * mad::vl_arb_block_entries;

void append_hex(std::string& text, mad::Data bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  text += bytes.empty() ? " -" : " ";
  for (const std::uint8_t byte : bytes) {
    text += digits[byte >> 4];
    text += digits[byte & 0xfU];
  }
}

void append_table(std::string& text, const VlArbTable& table) {
  mad::Bytes bytes;
  for (const VlArbEntry& entry : table) bytes.insert(bytes.end(), {raw(entry.vl), entry.weight});
  append_hex(text, bytes);
}

template <class Number>
bool parse_whole(std::string_view word, Number& value, int base) {
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base);
  return error == std::errc() && end == word.data() + word.size();
}

std::optional<mad::Bytes> parse_hex(std::string_view word) {
  if (word == "-") return mad::Bytes{};
  if (word.size() % 2 != 0) return std::nullopt;
  mad::Bytes bytes(word.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!parse_whole(word.substr(2 * i, 2), bytes[i], 16)) return std::nullopt;
  }
  return bytes;
}

bool parse_table(const mad::Bytes& bytes, VlArbTable& table) {
  if (bytes.size() % 2 != 0 || bytes.size() > most_table_bytes) return false;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    if (bytes[i] > 0xf) return false;
    table.push_back({Vl{bytes[i]}, bytes[i + 1]});
  }
  return true;
}

bool parse_lanes(const std::vector<mad::Bytes>& values, LaneState& lanes) {
  if (values.size() < 3 || !parse_table(values[0], lanes.low) || !parse_table(values[1], lanes.high))
    return false;
  for (std::size_t i = 2; i < values.size(); ++i) {
    if (values[i].size() != map_bytes) return false;
    lanes.maps.push_back(mad::decode_sl2vl(values[i]));
  }
  return true;
}

bool parse_cc(const std::vector<mad::Bytes>& values, bool on_switch, CcState& cc) {
  if (values.empty() || (on_switch && values.size() > 1)) return false;
  cc = {values.front(), {values.begin() + 1, values.end()}};
  return cc.setting.size() == (on_switch ? mad::switch_setting_bytes : mad::list_attribute_bytes) &&
         std::ranges::all_of(cc.table, [](const mad::Bytes& block) {
           return block.empty() || block.size() == mad::list_attribute_bytes;
         });
}

bool parse_port_line(const std::string& line, Originals& originals) {
  std::istringstream words(line);
  std::string kind;
  std::string guid;
  std::string port;
  std::uint64_t node = 0;
  std::uint8_t number = 0;
  if (!(words >> kind >> guid >> port) || !guid.starts_with("0x") || !parse_whole(guid.substr(2), node, 16) ||
      !parse_whole(port, number, 10)) {
    return false;
  }
  std::vector<mad::Bytes> values;
  for (std::string word; words >> word;) {
    auto bytes = parse_hex(word);
    if (!bytes) return false;
    values.push_back(std::move(*bytes));
  }
  PortState& state = originals[{Guid{node}, number}];
  if (kind == "lanes") return !state.lanes && parse_lanes(values, state.lanes.emplace());
  if (kind == "limits") {
    if (state.limits || values.size() != 1 || values[0].size() != mad::rate_limits_bytes) return false;
    state.limits = mad::decode_rate_limits(values[0]);
    return true;
  }
  return kind == "cc" && !state.cc && parse_cc(values, number == 0, state.cc.emplace());
}

}  // namespace

void LaneState::compact() {
  if (maps.size() > 1 && std::ranges::count(maps, maps.front()) == std::ssize(maps)) {
    maps = std::vector{maps.front()};
  }
}

unsigned CcState::table_limit() const {
  return table.empty() || table.front().empty() ? 0 : mad::decode_cc_table_limit(table.front());
}

std::string serialise(const Originals& originals) {
  const auto has_limits = [](const auto& entry) { return entry.second.limits.has_value(); };
  std::string text = fmt::format("{} {}", originals_name, std::ranges::any_of(originals, has_limits) ? 2 : 1);
  std::size_t lines = 0;
  for (const auto& [key, state] : originals) {
    if (state.lanes) {
      text += fmt::format("\nlanes {} {}", to_string(key.node), key.number);
      append_table(text, state.lanes->low);
      append_table(text, state.lanes->high);
      for (const Sl2Vl& map : state.lanes->maps) append_hex(text, mad::encode_sl2vl(map));
      ++lines;
    }
    if (state.cc) {
      text += fmt::format("\ncc {} {}", to_string(key.node), key.number);
      append_hex(text, state.cc->setting);
      for (const mad::Bytes& block : state.cc->table) append_hex(text, block);
      ++lines;
    }
    if (state.limits) {
      text += fmt::format("\nlimits {} {}", to_string(key.node), key.number);
      append_hex(text, mad::encode_rate_limits(*state.limits, mad::Bytes(mad::rate_limits_bytes)));
      ++lines;
    }
  }
  text += fmt::format("\nend {}\n", lines);
  return text;
}

Result<Originals> parse_originals(std::string_view text, const std::string& file) {
  const std::string remedy =
      "put back a copy of the file, or remove it and lose the ports' original settings";
  std::istringstream stream{std::string(text)};
  std::string line;
  if (!std::getline(stream, line) || !line.starts_with(fmt::format("{} ", originals_name))) {
    return fail({file, 1}, "not a file of original port settings", remedy);
  }
  if (const std::string version = line.substr(originals_name.size() + 1); version != "1" && version != "2") {
    return fail({file, 1}, "this format version is unknown", "use the release of IBShare that wrote it");
  }
  Originals originals;
  int number = 2;
  for (; std::getline(stream, line); ++number) {
    if (line == fmt::format("end {}", number - 2) && stream.peek() == EOF) return originals;
    if (!parse_port_line(line, originals)) return fail({file, number}, "this line is damaged", remedy);
  }
  return fail({file, number - 1}, "the file is cut short", remedy);
}

}  // namespace ibshare::apply
