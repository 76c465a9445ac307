#include "https/server.hpp"

#include <fmt/core.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <poll.h>

#include <algorithm>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>

#include "formats/values.hpp"

namespace ibshare::https {
namespace {

// A refused body is read and thrown away, since closing on a client that still writes could cost it the
// response.
constexpr std::int64_t max_discarded_bytes = 32 << 20;

std::optional<std::string> header_of(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::string peer_address(int fd) {
  asio::ip::tcp::endpoint peer;
  socklen_t size = peer.capacity();
  return getpeername(fd, peer.data(), &size) == 0 ? peer.address().to_string() : "a client that has gone";
}

// The server itself would fail without saying why.
Result<> check_certificate(const ApiConfig& config, std::string& certificate, std::string& key) {
  const auto datum = [](std::string& text) {
    return gnutls_datum_t{reinterpret_cast<unsigned char*>(text.data()), static_cast<unsigned>(text.size())};
  };
  const std::array pem{datum(certificate), datum(key)};
  gnutls_certificate_credentials_t credentials = nullptr;
  gnutls_certificate_allocate_credentials(&credentials);
  const int code = gnutls_certificate_set_x509_key_mem(credentials, &pem[0], &pem[1], GNUTLS_X509_FMT_PEM);
  gnutls_certificate_free_credentials(credentials);
  if (code >= 0) return {};
  return fail({config.certificate_file},
              fmt::format("cannot use it with {} ({})", config.key_file.string(), gnutls_strerror(code)),
              "give a certificate and its own key, both as PEM and without a passphrase");
}

}  // namespace

struct Server::Callbacks {
  static void connection(void* self, MHD_Connection* connection, void** /*state*/,
                         MHD_ConnectionNotificationCode code) {
    auto& server = *static_cast<Server*>(self);
    const std::lock_guard lock(server.mutex_);
    code == MHD_CONNECTION_NOTIFY_STARTED ? server.connected(connection)
                                          : void(server.clients_.erase(connection));
  }

  // Called with the head, with each piece of the body, at its end, and again on resuming.
  static MHD_Result request(void* self, MHD_Connection* connection, const char* path, const char* method,
                            const char* /*version*/, const char* body, std::size_t* size, void** state) {
    auto& server = *static_cast<Server*>(self);
    const bool fine = std::exchange(*state, self) == nullptr
                          ? server.begin(connection, method, path)
                          : server.proceed(connection, {body, std::exchange(*size, 0)});
    return fine ? MHD_YES : MHD_NO;
  }

  static void completed(void* self, MHD_Connection* connection, void** /*state*/,
                        MHD_RequestTerminationCode /*code*/) {
    auto& server = *static_cast<Server*>(self);
    const std::lock_guard lock(server.mutex_);
    Client& client = server.clients_.at(connection);
    if (client.stage != Stage::dropped)
      client = {client.fd, std::chrono::steady_clock::now() + idle_patience};
  }

  // %00 would cut a tenant's name short, and so name another.
  static std::size_t unescape(void* /*self*/, MHD_Connection* /*connection*/, char* text) {
    const std::size_t length = MHD_http_unescape(text);
    std::replace(text, text + length, '\0', '?');
    return length;
  }

  static MHD_Result parameter(void* request, MHD_ValueKind /*kind*/, const char* name, const char* value) {
    static_cast<api::HttpRequest*>(request)->parameters.emplace(name, value != nullptr ? value : "");
    return MHD_YES;
  }
};

Result<> Server::start(const ApiConfig& config) {
  IBSHARE_CHECK(tokens_.open(config.tokens_file));
  const bool tls = !config.key_file.empty();
  if (tls) {
    IBSHARE_TRY(certificate, formats::read_text_file(config.certificate_file, formats::mebibyte));
    IBSHARE_TRY(key, formats::read_text_file(config.key_file, formats::mebibyte));
    IBSHARE_CHECK(check_certificate(config, certificate_ = certificate, key_ = key));
  }
  std::array<MHD_OptionItem, 4> tls_options{
      {{MHD_OPTION_HTTPS_MEM_CERT, 0, certificate_.data()},
       {MHD_OPTION_HTTPS_MEM_KEY, 0, key_.data()},
       {MHD_OPTION_HTTPS_PRIORITIES, 0, const_cast<char*>("NORMAL:-VERS-TLS1.0:-VERS-TLS1.1")},
       {MHD_OPTION_END, 0, nullptr}}};
  const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(config.address), config.port);
  const bool ipv6 = endpoint.address().is_v6();
  const std::string name =
      fmt::format("{}:{}", ipv6 ? "[" + config.address + "]" : config.address, config.port);
  // Its own limit leaves room for the newcomers for whom idle clients are being dropped.
  server_ =
      MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME |
                           (ipv6 ? MHD_USE_DUAL_STACK : MHD_NO_FLAG) | (tls ? MHD_USE_TLS : MHD_NO_FLAG),
                       config.port, nullptr, nullptr, Callbacks::request, this, MHD_OPTION_SOCK_ADDR,
                       endpoint.data(), MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(max_clients + 32),
                       MHD_OPTION_NOTIFY_CONNECTION, Callbacks::connection, this, MHD_OPTION_NOTIFY_COMPLETED,
                       Callbacks::completed, this, MHD_OPTION_UNESCAPE_CALLBACK, Callbacks::unescape, this,
                       MHD_OPTION_ARRAY, tls ? tls_options.data() : &tls_options.back(), MHD_OPTION_END);
  if (server_ == nullptr)
    return refuse("cannot serve the API at " + name,
                  "choose a free port and an address of this host for api.listen");
  log_(Level::info, fmt::format("the API is at {}://{}/v1", tls ? "https" : "http", name));
  return {};
}

// The library must not be stopped while a connection is suspended.
Server::~Server() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (const auto& [connection, client] : clients_)
      finish(client.ticket, api::unavailable("ibshared is stopping"));
  }
  for_writers_.join();
  for_readers_.join();
  if (server_ != nullptr) MHD_stop_daemon(server_);
}

void Server::connected(MHD_Connection* connection) {
  clients_[connection] = {MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                          std::chrono::steady_clock::now() + idle_patience};
  const auto held = [](const auto& entry) { return entry.second.stage != Stage::dropped; };
  if (static_cast<std::size_t>(std::ranges::count_if(clients_, held)) <= max_clients) return;
  // The longest idle goes, so that nobody without a token can crowd out a request.
  const auto rank = [](const auto& entry) { return std::pair(entry.second.stage, entry.second.deadline); };
  drop(std::ranges::min_element(clients_, {}, rank)->second);
}

bool Server::begin(MHD_Connection* connection, const char* method, const char* path) {
  const TimePoint now = std::chrono::steady_clock::now();
  const std::string authorization = header_of(connection, "Authorization").value_or("");
  formats::Scanner credentials(authorization);
  const Bearer bearer =
      formats::lower(credentials.word()) == "bearer" ? tokens_.find(credentials.rest()) : Bearer();
  api::HttpRequest request{
      method,       path, {}, header_of(connection, "If-Match"), header_of(connection, "If-None-Match"),
      bearer.rights};
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, Callbacks::parameter, &request);
  const std::int64_t length =
      formats::parse_integer(header_of(connection, "Content-Length").value_or("0"), 0, INT64_MAX)
          .value_or(INT64_MAX);
  request.too_large = static_cast<std::size_t>(length) > api::body_limit(request);

  std::unique_lock lock(mutex_);
  Client& client = clients_.at(connection);
  if (client.stage == Stage::dropped) return false;
  const bool known = bearer.rights.access != api::Access::none;
  if (known) client = {client.fd, now + patience, Stage::busy, {}, "token:" + bearer.name};
  client.request = request;
  lock.unlock();
  if (!known && now >= next_complaint_) {
    next_complaint_ = now + std::chrono::minutes(1);
    log_(Level::warning, fmt::format("API: no valid token from {}; this is logged once a minute at most",
                                     peer_address(client.fd)));
  }
  const bool at_once = request.too_large && (length > max_discarded_bytes || header_of(connection, "Expect"));
  return !at_once || send(connection, *api::turn_away(request));
}

bool Server::proceed(MHD_Connection* connection, std::string_view more) {
  std::unique_lock lock(mutex_);
  Client& client = clients_.at(connection);
  if (client.stage == Stage::dropped || stopping_) return false;
  api::HttpRequest& request = client.request;
  if (!more.empty()) {
    // No other thread looks at a request that is not waiting.
    lock.unlock();
    request.too_large |= request.body.size() + more.size() > api::body_limit(request);
    if (!request.too_large) request.body += more;
    return true;
  }
  if (auto response =
          client.response ? std::exchange(client.response, std::nullopt) : api::turn_away(request)) {
    lock.unlock();
    return send(connection, std::move(*response));
  }
  client.stage = Stage::waiting;
  client.ticket = api::new_ticket();
  MHD_suspend_connection(connection);
  const bool writer = request.method != "GET" &&
                      (request.rights.access == api::Access::change || !request.rights.parent.empty());
  asio::post(writer ? for_writers_ : for_readers_, [this, ticket = client.ticket] { work(ticket); });
  return true;
}

bool Server::send(MHD_Connection* connection, api::HttpResponse response) {
  response.headers.insert({{"Content-Type", "application/json"}, {"Cache-Control", "no-store"}});
  if (response.status != MHD_HTTP_UNAUTHORIZED)
    response.headers["IBShare-Role"] = api::role_word(*board_.read());
  MHD_Response* made =
      MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(made, name.c_str(), value.c_str());
  const MHD_Result queued = MHD_queue_response(connection, response.status, made);
  MHD_destroy_response(made);
  return queued == MHD_YES;
}

void Server::work(reconcile::Ticket ticket) {
  std::unique_lock lock(mutex_);
  auto* entry = waiting_for(ticket);
  if (entry == nullptr) return;
  const api::HttpRequest request = std::move(entry->second.request);
  std::string user = entry->second.user;
  lock.unlock();
  auto outcome = api::respond_http(*board_.read(), store_, request);
  if (auto* change = std::get_if<intent::Change>(&outcome))
    return ask_({ticket, std::move(*change), std::move(user)});
  lock.lock();
  finish(ticket, std::get<api::HttpResponse>(std::move(outcome)));
}

std::pair<MHD_Connection* const, Server::Client>* Server::waiting_for(reconcile::Ticket ticket) {
  const auto found = std::ranges::find_if(clients_, [&](const auto& entry) {
    return entry.second.stage == Stage::waiting && entry.second.ticket == ticket;
  });
  return found != clients_.end() ? &*found : nullptr;
}

void Server::finish(reconcile::Ticket ticket, api::HttpResponse response) {
  auto* entry = waiting_for(ticket);
  if (entry == nullptr) return;
  entry->second.stage = Stage::busy;
  entry->second.deadline = std::chrono::steady_clock::now() + patience;
  entry->second.response = std::move(response);
  MHD_resume_connection(entry->first);
}

bool Server::awaits(reconcile::Ticket ticket) {
  const std::lock_guard lock(mutex_);
  return waiting_for(ticket) != nullptr;
}

bool Server::answer(const reconcile::Reply& reply) {
  if (!awaits(reply.request.ticket)) return false;
  api::HttpResponse response = api::respond_http(reply);
  const std::lock_guard lock(mutex_);
  finish(reply.request.ticket, std::move(response));
  return true;
}

// The library closes the descriptor, once it has seen the end.
void Server::drop(Client& client) {
  client.stage = Stage::dropped;
  shutdown(client.fd, SHUT_RDWR);
}

std::vector<reconcile::Ticket> Server::tidy(TimePoint now) {
  std::vector<reconcile::Ticket> withdrawn;
  const std::lock_guard lock(mutex_);
  for (auto& [connection, client] : clients_) {
    if (client.stage < Stage::waiting && now > client.deadline) drop(client);
    pollfd watched{client.fd, POLLRDHUP, 0};
    if (client.stage != Stage::waiting || poll(&watched, 1, 0) <= 0) continue;
    withdrawn.push_back(client.ticket);
    finish(client.ticket, api::unavailable("the client hung up; a change that had started takes effect"));
  }
  return withdrawn;
}

}  // namespace ibshare::https
