#pragma once

#include <functional>
#include <list>

#include "service/access.hpp"
#include "service/event_loop.hpp"

namespace ibshare::service {

struct Caller {
  Access access = Access::none;
  uid_t uid = 0;
};

// The control socket: each connection brings one line and gets one line. No client is ever waited for.
class ControlServer {
 public:
  // Turns a request into its reply. The request is an error if it broke a limit.
  using Respond = std::function<std::string(const Result<std::string_view>& request, const Caller& caller)>;

  static constexpr std::size_t max_clients = 128;
  static constexpr std::size_t max_query_bytes = 64 << 10;
  static constexpr std::size_t max_change_bytes = 20 << 20;  // a policy of the largest size, as a JSON string
  static constexpr std::chrono::seconds patience{30};

  ControlServer(EventLoop& loop, wire::UniqueFd listener, AccessRules rules, Respond respond);

  // Drops the clients that have taken too long.
  void tidy(TimePoint now);

 private:
  struct Client {
    wire::Connection connection;
    Caller caller;
    TimePoint deadline;
    Watch watch;
    bool answered = false;
  };

  void accept();
  void make_room();
  // False once the client is done with.
  bool serve(Client& client);

  EventLoop& loop_;
  wire::UniqueFd listener_;
  AccessRules rules_;
  Respond respond_;
  Watch accepting_;
  std::list<Client> clients_;  // oldest first
};

}  // namespace ibshare::service
