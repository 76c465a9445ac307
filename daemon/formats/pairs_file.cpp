#include "formats/pairs_file.hpp"

#include "formats/text.hpp"

namespace ibshare::formats {

Result<std::vector<NamedPair>> parse_pairs(std::string_view text, const std::string& file) {
  std::vector<NamedPair> pairs;
  for (Lines lines(text, file); const auto line = lines.next();) {
    const auto names = split(line->substr(0, line->find('#')), " \t,;\"");
    if (names.empty()) continue;
    if (names.size() != 2)
      return fail(lines.where(), quote(*line) + " is not a pair of hosts",
                  "write SOURCE DESTINATION, one pair a line");
    const bool heading = pairs.empty() && lower(names[0]) == "source" && lower(names[1]) == "destination";
    if (!heading) pairs.push_back({names[0], names[1], lines.where().line});
  }
  if (pairs.empty()) return fail({file}, "no pair is listed", "write SOURCE DESTINATION, one pair a line");
  return pairs;
}

}  // namespace ibshare::formats
