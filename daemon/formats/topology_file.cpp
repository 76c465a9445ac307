// Tells a topology's format from its text.
#include "formats/topology_file.hpp"

#include <algorithm>

#include "formats/topology_builder.hpp"

namespace ibshare::formats {
namespace {

// By the first line that only one of them can have. Hosts choose their descriptions, so those decide nothing.
auto* parser_of(std::string_view text) {
  for (Lines lines(text, ""); const auto line = lines.next();) {
    Scanner scanner(*line);
    scanner.take("\"");
    if (scanner.take("START_")) return parse_db_csv;
    if (scanner.take("{") && take_node_type(scanner)) return parse_subnet_list;
    if (scanner.take("CA:") || scanner.take("Switch:") || scanner.take("Switch 0x") ||
        (line->starts_with("0x") && scanner.skip_past("==("))) {
      return parse_iblinkinfo;
    }
    if (take_node_type(scanner) && scanner.number()) break;
  }
  return parse_ibnetdiscover;
}

// ESC [ 1;31 m, and the ESC [ K that grep puts after it.
std::string without_colours(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; (at = text.find("\x1b[")) != std::string_view::npos;) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789;", at + 2), text.size() - 1);
    const bool colour = text[end] == 'm' || text[end] == 'K';
    out += text.substr(0, colour ? at : at + 2);
    text.remove_prefix(colour ? end + 1 : at + 2);
  }
  return out += text;
}

}  // namespace

Result<Dump> parse_dump(std::string_view text, const std::string& file) {
  const std::size_t escape = text.find("\x1b[");
  if (escape == std::string_view::npos) return parser_of(text)(text, file);
  const std::string plain = without_colours(text);
  IBSHARE_TRY(dump, parser_of(plain)(plain, file));
  if (plain.size() < text.size()) {
    dump.warnings.push_back({{file, 1 + static_cast<int>(std::ranges::count(text.substr(0, escape), '\n'))},
                             "a terminal's escape codes for colour are passed over",
                             "save the dump with '>' to be without them"});
  }
  return std::move(dump);
}

Result<Fabric> parse_topology(std::string_view text, const std::string& file) {
  return parse_dump(text, file).map([](Dump&& dump) { return std::move(dump.fabric); });
}

Result<Fabric> read_topology(const std::filesystem::path& path) {
  return parse_file(parse_topology, path, max_topology_bytes);
}

}  // namespace ibshare::formats
