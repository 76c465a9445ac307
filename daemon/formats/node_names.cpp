#include "formats/node_names.hpp"

#include "formats/pasted.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {

Result<NodeNames> parse_node_names(std::string_view text, const std::string& file) {
  NodeNames names;
  const Pasted pasted(text);
  for (Lines lines(pasted.text(), file); const auto line = lines.next();) {
    if (line->empty() || line->starts_with('#')) continue;
    Scanner scanner(*line);
    IBSHARE_TRY(guid, at(lines.where(), parse_guid(scanner.word())));
    const char end = scanner.take("\"") ? '"' : '#';
    const std::string_view name = trim(scanner.rest().substr(0, scanner.rest().find(end)));
    // The first entry with a name wins, as in OpenSM.
    if (!name.empty()) names.emplace(guid, name);
  }
  return names;
}

Result<NodeNames> read_node_names(const std::filesystem::path& path) {
  return parse_file(parse_node_names, path, 64 * mebibyte);
}

}  // namespace ibshare::formats
