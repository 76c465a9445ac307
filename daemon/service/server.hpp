#pragma once

#include <asio/local/stream_protocol.hpp>
#include <functional>

#include "api/board.hpp"

// What the daemon's servers have in common.
namespace ibshare::service {

using Socket = asio::local::stream_protocol::socket;
using Acceptor = asio::local::stream_protocol::acceptor;

// Hands the core an event, on the loop's thread.
using Tell = std::function<void(reconcile::Event)>;

// Calls `serve` with each connection and who made it.
inline void accept_all(Acceptor& acceptor, const std::function<void(Socket, const wire::Peer&)>& serve) {
  acceptor.async_accept([&acceptor, serve](std::error_code error, Socket socket) {
    if (const auto peer = error ? std::nullopt : wire::peer_of(socket.native_handle()))
      serve(std::move(socket), *peer);
    accept_all(acceptor, serve);
  });
}

}  // namespace ibshare::service
