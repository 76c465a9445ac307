#pragma once

#include <map>

#include "api/requests.hpp"

// The requests as HTTP resources, which openapi.json describes. There is no socket here.
namespace ibshare::api {

struct HttpRequest {
  std::string method;
  std::string path;  // decoded
  std::multimap<std::string, std::string> parameters;
  std::optional<std::string> if_match;
  std::optional<std::string> if_none_match;
  Rights rights;           // none without a valid token
  bool too_large = false;  // the body passed body_limit(), and was not kept
  std::string body;
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;  // JSON
  std::map<std::string, std::string> headers;
};

// In bytes.
std::size_t body_limit(const HttpRequest& request);

// The refusal of a request that is not worth reading, which takes no time to make.
std::optional<HttpResponse> turn_away(const HttpRequest& request);
// For any other: the response, or else the change to ask of the core.
std::variant<HttpResponse, intent::Change> respond_http(const Status& status, const intent::Store& store,
                                                        const HttpRequest& request);
// The response to such a change.
HttpResponse respond_http(const reconcile::Reply& reply);
// For a request that will get no other.
HttpResponse unavailable(std::string what);

// Of the subnet manager beside the daemon: "master", "standby" or "away".
const char* role_word(const Status& status);

}  // namespace ibshare::api
