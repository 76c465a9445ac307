#include "formats/opensm_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/pasted.hpp"
#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "formats/values.hpp"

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
    const std::string key = lower(name);
    const bool matters =
        key.starts_with("qos") || key.starts_with("max_op_vls") || key.starts_with("routing_engine");
    if (matters && (name.find_first_of("=:") != std::string_view::npos || value.starts_with('='))) {
      return fail(lines.where(), "OpenSM would not understand " + quote(*line),
                  "put only a space between an option and its value");
    }
    if (const auto setting = line->substr(0, line->find('#')); matters && Pasted(setting).text() != setting) {
      return fail(lines.where(),
                  "OpenSM would not understand the no-break space or colour code in " + quote(*line),
                  "retype the line");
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

Result<LaneLimit> lane_limit(const OpensmOptions& options, NodeType type) {
  // NVIDIA's subnet manager has one for each type of node, where 0 leaves it to the general one.
  constexpr std::array by_type{"max_op_vls_ca", "max_op_vls_sw", "max_op_vls_rtr"};
  for (const char* name : {by_type[raw(type)], "max_op_vls"}) {
    const OpensmOption* option = options.find(name);
    if (option == nullptr) continue;
    IBSHARE_TRY(code, at(option->where, parse_c_number(option->value)));
    if (code != 0) return LaneLimit{lanes_of_code(code).value_or(15), name, option->where};
  }
  return LaneLimit{};
}

std::vector<RoutingEngine> routing_engines(const OpensmOptions& options) {
  std::vector<RoutingEngine> engines;
  const OpensmOption* listed = options.find("routing_engine");
  if (listed == nullptr) return engines;
  const OpensmOption* nue_lanes = options.find("nue_max_num_vls");
  for (const std::string_view typed : split(listed->value, ", \t")) {
    const std::string name = lower(typed);
    const bool dragonfly = name.starts_with("dfp");
    engines.push_back(
        {std::string(typed), name.starts_with("ar_") || dragonfly,
         name == "torus-2qos" || name == "ar_torus" || name == "dfsssp" || name == "lash" || dragonfly ||
             (name == "nue" && nue_lanes != nullptr && parse_c_number(nue_lanes->value) != 1U)});
  }
  return engines;
}

std::vector<Error> unmodelled_options(const OpensmOptions& options) {
  const OpensmOption* packing = options.find("enable_vl_packing");
  if (packing == nullptr || lower(packing->value) != "true") return {};
  return {{packing->where, "enable_vl_packing lets the subnet manager renumber lanes, which is not modelled",
           "set it to FALSE, or see what a port holds with 'ibshare analyze --lid'"}};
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
