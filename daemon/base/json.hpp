#pragma once

// Slow to compile: keep it out of headers that other folders include.
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ibshare {

// For writing: keys keep their order.
using Json = nlohmann::ordered_json;
// For reading, since keeping that order takes quadratic time. Never copy or print one that came from outside:
// unlike parsing, those recurse.
using ParsedJson = nlohmann::json;

inline Result<ParsedJson> parse_json(std::string_view text) {
  ParsedJson json = ParsedJson::parse(text, nullptr, false);
  if (!json.is_object()) return fail({}, "not a JSON object", "");
  return json;
}

// Ends in a newline, which is its only one unless it is indented. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace ibshare
