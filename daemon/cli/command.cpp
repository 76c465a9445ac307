#include "cli/command.hpp"

#include <fmt/core.h>

#include "cli/activity.hpp"
#include "fabric/topology.hpp"
#include "formats/values.hpp"

namespace ibshare::cli {

Result<int> Arguments::integer(const std::string& name, int least, int most, int fallback) const {
  if (!has(name)) return fallback;
  return as(name, [&](std::string_view typed) { return formats::parse_integer(typed, least, most); });
}

Exit complain(const Error& error, Exit code) {
  const auto room = Activity::make_room();
  // So that the two streams keep their order when they go to one place.
  std::fflush(stdout);
  fmt::print(stderr, "{}{}\n", error.where.file.empty() ? "ibshare: " : "", printable(error.text()));
  return code;
}

void warn(const Error& warning) {
  complain({warning.where, "warning: " + warning.what, warning.remedy}, Exit::fine);
}

}  // namespace ibshare::cli
