#pragma once

#include "wire/messages.hpp"

namespace ibshare::plugin {

// A non-blocking stream socket with a buffer each way.
class Connection {
 public:
  explicit Connection(wire::UniqueFd fd) : fd_(std::move(fd)) {}

  [[nodiscard]] int fd() const { return fd_.get(); }

  // Reads at most a megabyte, so that one peer cannot hold the caller. False once the peer has gone.
  bool receive();
  // Removes the first frame from what has arrived. Nothing while it is incomplete. Close after an error.
  Result<std::optional<wire::Message>> take_message(std::size_t max_bytes);

  void queue(std::string bytes);
  // Sends what the socket takes now. False once the peer has gone.
  bool flush();
  [[nodiscard]] std::size_t unsent() const { return outbox_.size() - sent_; }

 private:
  wire::UniqueFd fd_;
  std::string inbox_;
  std::string outbox_;
  std::size_t sent_ = 0;
};

}  // namespace ibshare::plugin
