#include "formats/opensm_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"

namespace ibshare::formats {

const OpensmOption* OpensmOptions::find(std::string_view name) const {
  const auto found = by_name.find(name);
  return found == by_name.end() || found->second.value == "(null)" ? nullptr : &found->second;
}

Result<OpensmOptions> parse_opensm_options(std::string_view text, const std::string& file) {
  OpensmOptions options;
  for (Lines lines(text, file); const auto line = lines.next();) {
    Scanner scanner(line->substr(0, line->find('#')));
    const std::string_view name = scanner.word();
    std::string_view value = scanner.rest();
    if (name.starts_with("qos") &&
        (name.find_first_of("=:") != std::string_view::npos || value.starts_with('='))) {
      return fail(lines.where(), "OpenSM would not understand " + quote(*line),
                  "put only a space between an option and its value");
    }
    if (value.size() >= 2 && (value.front() == '"' || value.front() == '\'') && value.back() == value.front())
      value = value.substr(1, value.size() - 2);
    if (!value.empty()) options.by_name[std::string(name)] = {std::string(value), lines.where()};
  }
  const auto is_option = [](const auto& entry) {
    return entry.first == "qos" || entry.first == "guid" ||
           (entry.first.find('_') != std::string::npos &&
            entry.first.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos);
  };
  if (!options.by_name.empty() && std::ranges::none_of(options.by_name, is_option)) {
    return fail({file}, "no OpenSM option is set here",
                "give an opensm.conf, whose option names are in lower case");
  }
  return options;
}

std::string with_options(std::string_view text, const OptionValues& values) {
  std::string out;
  std::vector<bool> written(values.size());
  const auto write = [&](std::size_t index) {
    if (!written[index]) out += fmt::format("{} {}\n", values[index].first, values[index].second);
    written[index] = true;
  };
  for (Lines lines(text, ""); const auto line = lines.next();) {
    const auto found = std::ranges::find(values, Scanner(*line).word(), &OptionValues::value_type::first);
    if (found == values.end()) {
      out += fmt::format("{}\n", *line);
    } else {
      write(found - values.begin());
    }
  }
  for (std::size_t index = 0; index < values.size(); ++index) write(index);
  return out;
}

}  // namespace ibshare::formats
