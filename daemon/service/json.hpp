#pragma once

// Slow to compile: include it from source files only.
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ibshare::service {

using Json = nlohmann::ordered_json;

// Refuses deep nesting, on which copying or printing the value would overflow the stack.
inline Result<Json> parse_json(std::string_view text) {
  constexpr int max_depth = 32;
  bool too_deep = false;
  const auto within_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > max_depth;
    return !too_deep;
  };
  Json json = Json::parse(text, within_depth, false);
  if (too_deep || !json.is_object()) return fail({}, "not a JSON object", "");
  return json;
}

// Ends in a newline, which is its only one unless it is indented. Bytes that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace ibshare::service
