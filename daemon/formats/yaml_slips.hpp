#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

// What yaml-cpp would report late, at the wrong line or not at all.
namespace ibshare::formats {

Error too_deep(Location where);

// Before parsing: a quote that is left open, and text that is certain to pass a limit.
Result<> screen_yaml(std::string_view text, const std::string& file);

// JSON escapes a character past U+FFFF as two halves, which yaml-cpp refuses. This makes one escape of them.
std::string with_whole_escapes(std::string_view text);

// yaml-cpp's messages describe its own state, so this looks at the text for the likely slip.
Error explain_yaml_error(std::string_view text, Location where, std::string_view message);

}  // namespace ibshare::formats
