#pragma once

#include <span>
#include <string_view>

namespace ibshare::fuzz {

struct Target {
  std::string_view name;  // also that of its folder of seeds
  // True if the parser accepted the bytes. Aborts if it broke a promise either way.
  bool (*run)(std::string_view bytes);
};

std::span<const Target> targets();

}  // namespace ibshare::fuzz
