#pragma once

#include <string>
#include <string_view>

#include "service/control_server.hpp"
#include "service/core.hpp"

namespace ibshare::service {

inline constexpr int control_protocol_version = 1;

// Of the sync under way.
struct SyncProgress {
  std::size_t done = 0;
  std::size_t total = 0;
};

// Carries out one line of the control socket and returns the line to send back.
//   {"version": 1, "command": "status", ...}
//   {"result": {...}}  or  {"error": {"code": 1, "file": "", "line": 0, "what": "", "remedy": ""}}
std::string respond(Core& core, const Result<std::string_view>& request, const Caller& caller,
                    SyncProgress progress = {});

}  // namespace ibshare::service
