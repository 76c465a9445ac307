#include "service/control_server.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <asio/post.hpp>
#include <asio/read_until.hpp>
#include <asio/write.hpp>

namespace ibshare::service {
namespace {

// A client that has only finished writing is still there.
bool hung_up(Socket& socket) {
  pollfd watched{socket.native_handle(), 0, 0};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace

ControlServer::ControlServer(Acceptor acceptor, AccessRules rules, const api::Board& board,
                             intent::Store store, Tell tell)
    : acceptor_(std::move(acceptor)),
      rules_(rules),
      board_(board),
      store_(std::move(store)),
      tell_(std::move(tell)) {
  accept_all(acceptor_, [this](Socket socket, const wire::Peer& peer) { serve(std::move(socket), peer); });
}

void ControlServer::serve(Socket socket, const wire::Peer& peer) {
  const auto client =
      std::make_shared<Client>(Client{std::move(socket), api::new_ticket(), rules_.to_control(peer), peer.uid,
                                      std::chrono::steady_clock::now() + patience});
  clients_[client->ticket] = client;
  const std::size_t limit = client->access == api::Access::change ? max_change_bytes : max_query_bytes;
  asio::async_read_until(
      client->socket, asio::dynamic_buffer(client->line, limit + 1), '\n',
      [this, client, limit](std::error_code error, std::size_t length) {
        if (error == asio::error::not_found) {
          return answer(client->ticket,
                        api::respond({{}, fmt::format("the request is over the limit of {} bytes", limit)}));
        }
        client->line.resize(length);
        error ? drop(client->ticket) : handle(client);
      });
  // The oldest of those with the fewest rights goes, so that no user can crowd out the operator.
  const auto rights = [](const auto& entry) { return entry.second->access; };
  if (clients_.size() > max_clients) drop(std::ranges::min_element(clients_, {}, rights)->first);
}

void ControlServer::handle(const std::shared_ptr<Client>& client) {
  client->deadline = TimePoint::max();
  asio::thread_pool& pool = client->access == api::Access::change ? for_operators_ : for_users_;
  asio::post(pool, [this, loop = acceptor_.get_executor(), waiting = std::weak_ptr(client)] {
    auto asking = waiting.lock();
    if (!asking || hung_up(asking->socket)) return;
    auto response = api::respond(*board_.read(), store_, asking->line, asking->access);
    std::string user = std::holds_alternative<intent::Change>(response) ? user_name(asking->uid) : "";
    asio::post(loop, [this, asking = std::move(asking), response = std::move(response), user]() mutable {
      if (auto* reply = std::get_if<std::string>(&response)) return answer(asking->ticket, std::move(*reply));
      if (hung_up(asking->socket)) return;
      tell_(reconcile::Request{asking->ticket, std::get<intent::Change>(std::move(response)), user});
    });
  });
}

void ControlServer::answer(reconcile::Ticket ticket, std::string reply) {
  if (!clients_.contains(ticket)) return;
  const std::shared_ptr<Client> client = clients_[ticket];
  client->line = std::move(reply);
  client->deadline = std::chrono::steady_clock::now() + patience;
  asio::async_write(client->socket, asio::buffer(client->line),
                    [this, client](std::error_code, std::size_t) { linger(client); });
}

// Closing on a client that is still writing, as past the size limit, could cost it the reply.
void ControlServer::linger(const std::shared_ptr<Client>& client) {
  shutdown(client->socket.native_handle(), SHUT_WR);
  client->line.resize(max_query_bytes);
  client->socket.async_read_some(asio::buffer(client->line),
                                 [this, client](std::error_code error, std::size_t) {
                                   error ? void(clients_.erase(client->ticket)) : linger(client);
                                 });
}

void ControlServer::drop(reconcile::Ticket ticket) {
  const auto entry = clients_.extract(ticket);
  if (!entry) return;
  std::error_code ignored;
  entry.mapped()->socket.shutdown(Socket::shutdown_both, ignored);
  tell_(reconcile::Withdrawn{ticket});
}

void ControlServer::tidy(TimePoint now) {
  for (const auto& [ticket, client] : decltype(clients_)(clients_)) {
    if (now > client->deadline || hung_up(client->socket)) drop(ticket);
  }
}

}  // namespace ibshare::service
