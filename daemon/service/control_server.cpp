#include "service/control_server.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ibshare::service {

ControlServer::ControlServer(EventLoop& loop, wire::UniqueFd listener, AccessRules rules, Respond respond)
    : loop_(loop),
      listener_(std::move(listener)),
      rules_(rules),
      respond_(std::move(respond)),
      accepting_(loop.on_descriptor(listener_.get(), [this] { accept(); })) {}

void ControlServer::accept() {
  auto connection = wire::accept_from(listener_);
  if (!connection) return;
  const auto peer = connection->peer();
  if (!peer) return;
  Client& client = clients_.emplace_back(Client{std::move(*connection),
                                                {rules_.to_control(*peer), peer->uid},
                                                std::chrono::steady_clock::now() + patience});
  client.watch = loop_.on_descriptor(client.connection.fd(), [this, position = std::prev(clients_.end())] {
    if (!serve(*position)) clients_.erase(position);
  });
  if (clients_.size() > max_clients) make_room();
}

// The oldest of those with the fewest rights goes, so that no user can crowd out the operator.
void ControlServer::make_room() {
  clients_.erase(
      std::ranges::min_element(clients_, {}, [](const Client& client) { return client.caller.access; }));
}

bool ControlServer::serve(Client& client) {
  wire::Connection& connection = client.connection;
  if (!client.answered) {
    const std::size_t searched = connection.received().size();
    if (!connection.receive()) return false;
    const std::size_t end = connection.received().find('\n', searched);
    const std::size_t limit = client.caller.access == Access::change ? max_change_bytes : max_query_bytes;
    Result<std::string_view> request = connection.received().substr(0, end);
    if (request->size() > limit) {
      request = fail({}, fmt::format("the request is over the limit of {} bytes", limit), "");
    } else if (end == std::string_view::npos) {
      return true;
    }
    connection.queue(respond_(request, client.caller));
    connection.consume(connection.received().size());
    client.answered = true;
    client.deadline = std::chrono::steady_clock::now() + patience;
    client.watch.wait_for(false, true);
  }
  return connection.flush() && connection.unsent() > 0;
}

void ControlServer::tidy(TimePoint now) {
  clients_.remove_if([&](const Client& client) { return now > client.deadline; });
}

}  // namespace ibshare::service
