#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "fabric/topology.hpp"
#include "formats/file.hpp"

namespace ibshare::formats {

inline constexpr std::size_t max_options_bytes = 4 * mebibyte;

struct OpensmOption {
  std::string value;
  Location where;
};

// An opensm.conf. The last setting of an option holds, and "(null)" unsets it.
struct OpensmOptions {
  std::map<std::string, OpensmOption, std::less<>> by_name;

  [[nodiscard]] const OpensmOption* find(std::string_view name) const;
};

// Fails if the text is plainly some other file.
Result<OpensmOptions> parse_opensm_options(std::string_view text, const std::string& file);

// The most data lanes that the options let a type of node run, and the option that says so.
struct LaneLimit {
  int lanes = 15;
  std::string option;
  Location where;
};
Result<LaneLimit> lane_limit(const OpensmOptions& options, NodeType type);

// Of `routing_engine`, which lists those to fall back on after the first.
struct RoutingEngine {
  std::string name;
  bool adaptive = false;
  bool owns_lanes = false;  // it chooses SLs or lanes to keep its routes free of credit loops
};
std::vector<RoutingEngine> routing_engines(const OpensmOptions& options);

// Of options that change what lanes carry in ways that IBShare does not model.
std::vector<Error> unmodelled_options(const OpensmOptions& options);

using OptionValues = std::vector<std::pair<std::string, std::string>>;

// The text with these options set where they stood, or else at the end. All other lines are kept.
std::string with_options(std::string_view text, const OptionValues& values);

}  // namespace ibshare::formats
