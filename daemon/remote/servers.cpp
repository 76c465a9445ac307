#include "remote/servers.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::remote {
namespace {

constexpr std::size_t max_response_bytes = 256 * formats::mebibyte;
// A host that is down must leave time for the next.
constexpr std::chrono::seconds longest_connect{3};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// No error quotes the file, and one about a file that is not there does not name it: that may be the token.
Result<std::string> read_token(const std::filesystem::path& file) {
  if (file.empty()) return fail({}, "a server needs a token", "give --token-file, or set IBSHARE_TOKEN_FILE");
  auto text = formats::read_text_file(file, 4096);
  if (std::error_code unknown; !text && !exists(file, unknown))
    return fail({"--token-file"}, text.error().what, "name a file that holds the token");
  if (!text) return text;
  const auto words = formats::split(*text, " \t\n");
  if (words.size() == 1 && std::ranges::none_of(words[0], [](unsigned char c) { return c < ' '; }))
    return std::string(words[0]);
  return fail({file}, "this is not one token", "put the token alone in the file, without its name and role");
}

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* response) {
  return static_cast<Response*>(response)->body.append(data, size).size() <= max_response_bytes ? size : 0;
}

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* response) {
  if (formats::lower({data, size}).starts_with("ibshare-role: master"))
    static_cast<Response*>(response)->from_master = true;
  return size;
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings{{}, variable("IBSHARE_TOKEN_FILE"), variable("IBSHARE_CA_FILE")};
  if (std::string list = variable("IBSHARE_SERVER"); !list.empty())
    settings.servers.push_back(std::move(list));
  return settings;
}

Result<Servers::Server> Servers::server_at(std::string_view text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const bool parsed =
      curl_url_set(url.get(), CURLUPART_URL, std::string(text).c_str(), CURLU_DEFAULT_SCHEME) == CURLUE_OK;
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    const std::unique_ptr<char, void (*)(void*)> owned(value, curl_free);
    return std::string(value != nullptr ? value : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (!parsed || (scheme != "https" && scheme != "http") ||
      !(part(CURLUPART_USER) + part(CURLUPART_PASSWORD) + part(CURLUPART_QUERY) + part(CURLUPART_FRAGMENT))
           .empty())
    return fail({"--server"}, "this is not a server's URL",
                "write it like https://sm1:9684, with no user and no query");
  const std::string host = part(CURLUPART_HOST);
  in_addr address{};
  Server server{part(CURLUPART_URL),
                host == "localhost" || host == "[::1]" ||
                    (inet_pton(AF_INET, host.c_str(), &address) == 1 && host.starts_with("127."))};
  while (server.url.ends_with('/')) server.url.pop_back();
  if (server.url.ends_with("/v1")) server.url.resize(server.url.size() - 3);
  if (scheme == "https" || server.loopback) return server;
  return fail({server.url}, "the token would cross the network without TLS", "use https://");
}

Result<Servers> Servers::open(const Settings& settings) {
  Servers opened;
  opened.ca_file_ = settings.ca_file;
  for (const std::string& list : settings.servers) {
    for (const std::string_view text : formats::split(list, ", \t\n")) {
      IBSHARE_TRY(server, server_at(text));
      opened.servers_.push_back(std::move(server));
    }
  }
  if (opened.servers_.empty())
    return fail({"--server"}, "no server is named", "write it like https://sm1:9684");
  IBSHARE_TRY(token, read_token(settings.token_file));
  opened.token_ = std::move(token);
  if (!settings.ca_file.empty() && access(settings.ca_file.c_str(), R_OK) != 0)
    return fail({settings.ca_file}, "cannot read it: " + std::generic_category().message(errno),
                "check --ca-file");
  opened.curl_ = {curl_easy_init(), curl_easy_cleanup};
  return opened;
}

Result<Response> Servers::exchange(const Server& server, const Request& request, Duration patience) {
  std::vector<std::string> lines = request.headers;
  lines.insert(lines.end(), {"Authorization: Bearer " + token_, "Content-Type: application/json"});
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& line : lines) headers.reset(curl_slist_append(headers.release(), line.c_str()));
  const auto milliseconds = [](Duration time) {
    return std::max<long>(1, time / std::chrono::milliseconds(1));
  };

  Response response;
  std::array<char, CURL_ERROR_SIZE> why{};
  const auto set = [this](CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); };
  set(CURLOPT_URL, (server.url + request.path).c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  if (!request.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  if (!ca_file_.empty()) {
    set(CURLOPT_CAINFO, ca_file_.c_str());
    set(CURLOPT_CAPATH, nullptr);
  }
  if (server.loopback) set(CURLOPT_NOPROXY, "*");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, milliseconds(patience));
  if (servers_.size() > 1) set(CURLOPT_CONNECTTIMEOUT_MS, milliseconds(longest_connect));
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_ERRORBUFFER, why.data());
  const CURLcode code = curl_easy_perform(curl_.get());
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &response.status);
  curl_easy_reset(curl_.get());
  if (code == CURLE_OK) return response;
  const char* remedy =
      code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE
          ? "give --ca-file its authority, as PEM, and use a name that is in its certificate"
      : code == CURLE_OPERATION_TIMEDOUT
          ? "see whether ibshared is stopped or stuck; a change that it has started still takes effect"
          : "see whether ibshared runs there, with that api.listen";
  return refuse({{server.url}, why[0] != '\0' ? why.data() : curl_easy_strerror(code), remedy});
}

Result<Response> Servers::send(const Request& request, Duration patience) {
  // Lower is more telling: a result, a refused token, an unreached server that may be the master, the rest.
  const auto rank = [](const Result<Response>& outcome) {
    return !outcome                 ? 2
           : outcome->status == 200 ? 0
           : outcome->status == 401 ? 1
           : outcome->status == 503 ? 4
                                    : 3;
  };
  std::optional<Result<Response>> best;
  std::string others;
  for (auto server = servers_.begin(); server != servers_.end(); ++server) {
    Result<Response> outcome = exchange(*server, request, patience);
    if (outcome && outcome->from_master) {
      std::rotate(servers_.begin(), server, server + 1);
      return outcome;
    }
    if (outcome) others += fmt::format("; {} is not beside the master", server->url);
    if (!outcome && best && !*best) others += fmt::format("; {}: {}", server->url, outcome.error().what);
    if (!best || rank(outcome) < rank(*best)) best = std::move(outcome);
  }
  if (!*best) best->error().what += others;
  return std::move(*best);
}

}  // namespace ibshare::remote
