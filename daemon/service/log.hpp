#pragma once

#include <string_view>

#include "base/log.hpp"

namespace ibshare::service {

// To standard error; under systemd, with priorities for the journal in place of time stamps.
void start_logging(Level least);
// For any thread. Control characters are replaced.
void log(Level level, std::string_view text);

}  // namespace ibshare::service
