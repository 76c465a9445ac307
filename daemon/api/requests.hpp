#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "intent/store.hpp"
#include "reconcile/events.hpp"
#include "reconcile/status.hpp"

// Requests and replies, whichever way they arrive. Each is one line of JSON, and any thread may handle it.
//   {"version": 1, "command": "status", ...}
//   {"result": {...}}  or  {"error": {"code": 1, "reason": "", "file": "", "line": 0, "what": "", "remedy":
//   ""}}
namespace ibshare::api {

inline constexpr int protocol_version = 1;

enum class Access : std::uint8_t { none, query, change };

struct Rights {
  Rights(Access granted = Access::none, std::string under = {}) : access(granted), parent(std::move(under)) {}

  Access access;
  std::string parent;  // if not empty, the tenants nested under this one may be changed too
};

// The reply to a query or to a request that fails at once, or else the change to ask of the core.
std::variant<std::string, intent::Change> respond(const Status& status, const intent::Store& store,
                                                  std::string_view request, const Rights& rights);
// The reply to such a change.
std::string respond(const reconcile::Reply& reply);
std::string respond(const Error& error);

// In Prometheus's text format. Without a status, only the word that the daemon is not responsive.
std::string metrics_text(const Status* status);

}  // namespace ibshare::api
