#include "api/http.hpp"

#include <fmt/format.h>

#include "api/outcome.hpp"
#include "formats/values.hpp"

namespace ibshare::api {
namespace {

constexpr std::string_view openapi_text =
#include "openapi.inc"
    ;

constexpr std::string_view tenant_prefix = "/v1/tenants/";

struct Route {
  std::string_view method;
  std::string_view path;
  std::string_view command;  // empty: the body names it
  std::string_view parameter;
};
constexpr std::array http_routes{Route{"GET", "/v1/status", "status"},
                                 Route{"GET", "/v1/usage", "usage", "since"},
                                 Route{"GET", "/v1/tenants", "tenant-list"},
                                 Route{"GET", tenant_prefix, "tenant-show"},
                                 Route{"PUT", tenant_prefix, "tenant-put"},
                                 Route{"PATCH", tenant_prefix, "tenant-update"},
                                 Route{"DELETE", tenant_prefix, "tenant-remove"},
                                 Route{"GET", "/v1/policy", "policy"},
                                 Route{"PUT", "/v1/policy", "apply"},
                                 Route{"POST", "/v1/requests", ""},
                                 Route{"GET", "/v1/openapi.json", "openapi"}};

HttpResponse response_of(const Failure& failure) {
  return {reason_names.at(raw(failure.reason)).http_status, json_text(error_json(failure))};
}

HttpResponse refusal(Reason reason, std::string what, std::string remedy) {
  const bool malformed =
      reason == Reason::not_found || reason == Reason::bad_method || reason == Reason::too_large;
  return response_of(
      {{{}, std::move(what), std::move(remedy), malformed ? Error::Kind::bad_input : Error::Kind::refusal},
       reason});
}

HttpResponse response_of(const Outcome& outcome, bool tagged) {
  const auto* answer = std::get_if<Answer>(&outcome);
  if (answer == nullptr) return response_of(std::get<Failure>(outcome));
  HttpResponse response{.body = json_text(answer->json)};
  if (tagged && answer->json.contains("revision"))
    response.headers["ETag"] = '"' + answer->json.at("revision").dump() + '"';
  return response;
}

tl::expected<Route, HttpResponse> find_route(const HttpRequest& request) {
  const std::string_view path = request.path.starts_with(tenant_prefix) ? tenant_prefix : request.path;
  std::vector<std::string_view> methods;
  for (const Route& route : http_routes) {
    if (route.path != path) continue;
    if (route.method == request.method) return route;
    methods.push_back(route.method);
  }
  // The path is not repeated: a client may have put its token there.
  if (methods.empty())
    return tl::unexpected(refusal(Reason::not_found, "there is no such path", "see /v1/openapi.json"));
  const std::string allowed = fmt::format("{}", fmt::join(methods, ", "));
  HttpResponse response =
      refusal(Reason::bad_method, "this path does not take that method", "use " + allowed);
  response.headers["Allow"] = allowed;
  return tl::unexpected(std::move(response));
}

Result<> read_conditions(const HttpRequest& request, ParsedJson& json) {
  if (request.if_none_match) {
    if (*request.if_none_match != "*" || request.if_match)
      return fail({}, "If-None-Match must be *, and stand alone", "");
    json["if_exists"] = false;
  }
  if (!request.if_match) return {};
  std::string_view tag = formats::trim(*request.if_match);
  if (tag.size() > 1 && tag.starts_with('"') && tag.ends_with('"')) tag = tag.substr(1, tag.size() - 2);
  if (tag == "*") {
    json["if_exists"] = true;
  } else if (const auto revision = formats::parse_integer(tag, 0, INT64_MAX)) {
    json["if_revision"] = *revision;
  } else {
    return fail({}, "If-Match is not a revision", "send the ETag as it came, like \"12\"");
  }
  return {};
}

// The body is a policy, or what a GET gave.
Result<> read_policy_body(const std::string& body, ParsedJson& json) {
  json["file"] = "/v1/policy";
  const auto got = parse_json(body);
  const bool wrapped = got && got->contains("policy") && got->at("policy").is_string();
  IBSHARE_TRY(text, formats::to_text(wrapped ? got->at("policy").get<std::string>() : body, "/v1/policy"));
  json["text"] = std::move(text);
  return {};
}

// As it would have come over the socket.
Result<ParsedJson> request_json(const Route& route, const HttpRequest& request) {
  Result<ParsedJson> json = parse_json(route.command.empty() ? std::string_view(request.body) : "{}");
  if (!json) return json;
  if (!route.command.empty()) (*json)["command"] = route.command;
  for (const auto& [name, value] : request.parameters) {
    if (route.parameter.empty() || name != route.parameter || json->contains(name))
      return fail({}, "the query has a parameter that this path does not take", "see /v1/openapi.json");
    (*json)[name] = value;
  }
  if (route.path == tenant_prefix) (*json)["tenant"] = request.path.substr(tenant_prefix.size());
  if (route.method == "GET") return json;
  IBSHARE_CHECK(read_conditions(request, *json));
  if (route.path == tenant_prefix) (*json)["spec"] = ParsedJson::parse(request.body, nullptr, false);
  if (route.command == "apply") IBSHARE_CHECK(read_policy_body(request.body, *json));
  return json;
}

}  // namespace

std::size_t body_limit(const HttpRequest& request) {
  if (request.rights.access == Access::none) return 0;
  if (request.rights.access != Access::change) return formats::mebibyte;
  // The largest policy, as it is and as a JSON string.
  if (request.path == "/v1/policy") return formats::max_yaml_bytes;
  return request.path == "/v1/requests" ? 20 * formats::mebibyte : formats::mebibyte;
}

std::optional<HttpResponse> turn_away(const HttpRequest& request) {
  if (request.rights.access == Access::none) {
    HttpResponse response = refusal(Reason::unauthorized, "the token is missing or unknown",
                                    "send one from api.tokens_file as 'Authorization: Bearer TOKEN'");
    response.headers = {{"WWW-Authenticate", "Bearer"}, {"Connection", "close"}};
    return response;
  }
  if (!request.too_large) return std::nullopt;
  return refusal(Reason::too_large,
                 fmt::format("the request is over the limit of {} bytes", body_limit(request)),
                 "use host lists");
}

std::variant<HttpResponse, intent::Change> respond_http(const Status& status, const intent::Store& store,
                                                        const HttpRequest& request) {
  const auto route = find_route(request);
  if (!route) return route.error();
  const auto json = request_json(*route, request);
  if (!json) return response_of(Failure{json.error()});
  if (route->command == "openapi") return HttpResponse{.body = std::string(openapi_text)};
  // Its tenants may be out of date, and a client that believed them would act on the wrong ones.
  if (status.state == State::standby && !(json->contains("command") && json->at("command") == "status"))
    return refusal(Reason::standby, "this daemon is on standby",
                   "ask the one beside the master subnet manager");
  Outcome outcome = outcome_of({status, *json, store}, request.rights);
  if (auto* change = std::get_if<intent::Change>(&outcome)) return std::move(*change);
  return response_of(outcome, route->path == tenant_prefix || route->command == "policy");
}

HttpResponse respond_http(const reconcile::Reply& reply) { return response_of(outcome_of(reply), true); }

HttpResponse unavailable(std::string what) {
  return refusal(Reason::unavailable, std::move(what), "try again");
}

const char* role_word(const Status& status) {
  if (status.state == State::standby) return "standby";
  return status.manager && status.manager->state == wire::ManagerState::master ? "master" : "away";
}

}  // namespace ibshare::api
