#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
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

using OptionValues = std::vector<std::pair<std::string, std::string>>;

// The text with these options set where they stood, or else at the end. All other lines are kept.
std::string with_options(std::string_view text, const OptionValues& values);

}  // namespace ibshare::formats
