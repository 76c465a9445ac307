#pragma once

#include <asio/thread_pool.hpp>
#include <map>

#include "service/access.hpp"
#include "service/server.hpp"

namespace ibshare::service {

// The control socket: each connection brings one line and gets one line. No client is ever waited for, and
// requests are read and answered on threads of their own.
class ControlServer {
 public:
  static constexpr std::size_t max_clients = 128;
  static constexpr std::size_t max_query_bytes = 64 << 10;
  static constexpr std::size_t max_change_bytes = 20 << 20;  // a policy of the largest size, as a JSON string
  static constexpr std::chrono::seconds patience{30};

  // The board must outlive it.
  ControlServer(Acceptor acceptor, AccessRules rules, const api::Board& board, intent::Store store,
                Tell tell);

  void answer(reconcile::Ticket ticket, std::string reply);
  // Drops the clients that have gone, or taken too long.
  void tidy(TimePoint now);

 private:
  struct Client {
    Socket socket;
    reconcile::Ticket ticket{};
    api::Access access{};
    uid_t uid = 0;
    TimePoint deadline;
    std::string line;  // the request, and then the reply
  };

  void serve(Socket socket, const wire::Peer& peer);
  void handle(const std::shared_ptr<Client>& client);
  void linger(const std::shared_ptr<Client>& client);
  void drop(reconcile::Ticket ticket);

  Acceptor acceptor_;
  AccessRules rules_;
  const api::Board& board_;
  intent::Store store_;
  Tell tell_;
  std::map<reconcile::Ticket, std::shared_ptr<Client>> clients_;  // oldest first
  // Apart, so that no user's queries hold up the operator.
  asio::thread_pool for_operators_{2};
  asio::thread_pool for_users_{2};
};

}  // namespace ibshare::service
