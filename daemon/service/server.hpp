#pragma once

#include <asio/local/stream_protocol.hpp>
#include <atomic>
#include <functional>
#include <mutex>

#include "reconcile/events.hpp"
#include "reconcile/status.hpp"

// What the daemon's servers have in common.
namespace ibshare::service {

using Socket = asio::local::stream_protocol::socket;
using Acceptor = asio::local::stream_protocol::acceptor;

// Hands the core an event, on the loop's thread.
using Tell = std::function<void(reconcile::Event)>;

inline reconcile::Ticket new_ticket() {
  static std::atomic<std::uint64_t> last = 0;
  return reconcile::Ticket{++last};
}

// The core's latest status, for any thread.
class Board {
 public:
  void publish(Status status) {
    auto next = std::make_shared<const Status>(std::move(status));
    const std::lock_guard lock(mutex_);
    status_.swap(next);
  }
  [[nodiscard]] std::shared_ptr<const Status> read() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Status> status_;
};

// Calls `serve` with each connection and who made it.
inline void accept_all(Acceptor& acceptor, const std::function<void(Socket, const wire::Peer&)>& serve) {
  acceptor.async_accept([&acceptor, serve](std::error_code error, Socket socket) {
    if (const auto peer = error ? std::nullopt : wire::peer_of(socket.native_handle()))
      serve(std::move(socket), *peer);
    accept_all(acceptor, serve);
  });
}

}  // namespace ibshare::service
