#pragma once

#include "formats/text.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/results.hpp"

namespace ibshare::formats {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::refusal;

// The fuzzers' seeds double as samples.
inline std::string seed(const std::string& name) {
  return read_text_file(testing::source_path("tests/fuzz/seeds/" + name), mebibyte).value();
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace ibshare::formats
