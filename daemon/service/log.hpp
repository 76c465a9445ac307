#pragma once

#include <cstdint>
#include <string_view>

namespace ibshare::service {

enum class Level : std::uint8_t { debug, info, warning, error };

// To standard error; under systemd, with priorities for the journal in place of time stamps.
void start_logging(Level least);
// For any thread. Control characters are replaced.
void log(Level level, std::string_view text);

}  // namespace ibshare::service
