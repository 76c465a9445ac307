#pragma once

#include <cstdint>
#include <string>

namespace ibshare {

enum class Level : std::uint8_t { debug, info, warning, error };

// A line for the daemon's log. It is a value, so that the code that makes it needs no logger.
struct Log {
  Level level = Level::info;
  std::string text;
};

}  // namespace ibshare
