// Tells a topology's format from its text.
#include "formats/topology_file.hpp"

#include "formats/pasted.hpp"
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

}  // namespace

Result<Dump> parse_dump(std::string_view text, const std::string& file) {
  const Pasted pasted(text);
  IBSHARE_TRY(dump, parser_of(pasted.text())(pasted.text(), file));
  if (pasted.coloured_line() > 0) {
    dump.warnings.push_back({{file, pasted.coloured_line()},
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
