#pragma once

#include <array>

#include "api/queries.hpp"
#include "api/requests.hpp"

// What a request comes to, before it is put in the socket's or HTTP's form.
namespace ibshare::api {

enum class Reason : std::uint8_t {
  bad_request,
  unauthorized,
  forbidden,
  not_found,
  bad_method,
  conflict,
  stale,
  too_large,
  unavailable,
  standby
};

struct ReasonName {
  const char* word;
  unsigned http_status;
};
inline constexpr std::array<ReasonName, 10> reason_names{{{"bad-request", 400},
                                                          {"unauthorized", 401},
                                                          {"forbidden", 403},
                                                          {"not-found", 404},
                                                          {"bad-method", 405},
                                                          {"conflict", 409},
                                                          {"stale", 412},
                                                          {"too-large", 413},
                                                          {"unavailable", 503},
                                                          {"standby", 503}}};

struct Answer {
  Json json;
};
struct Failure {
  Error error;
  Reason reason = Reason::bad_request;
};
using Outcome = std::variant<Failure, Answer, intent::Change>;

Outcome outcome_of(const Query& query, const Rights& rights);
// Never a change.
Outcome outcome_of(const reconcile::Reply& reply);
// {"error": {...}}
Json error_json(const Failure& failure);

}  // namespace ibshare::api
