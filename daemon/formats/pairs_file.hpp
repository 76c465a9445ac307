#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "formats/file.hpp"

namespace ibshare::formats {

inline constexpr std::size_t max_pairs_bytes = 64 * mebibyte;

// The names point into the text.
struct NamedPair {
  std::string_view source;
  std::string_view destination;
  int line = 0;
};

// Lines of `SOURCE DESTINATION`, with blanks, a comma or a semicolon between them. '#' starts a comment.
Result<std::vector<NamedPair>> parse_pairs(std::string_view text, const std::string& file);

}  // namespace ibshare::formats
