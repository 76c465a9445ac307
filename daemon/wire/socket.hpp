#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"

namespace ibshare::wire {

// $IBSHARE_RUN_DIR, or /run/ibshare. The daemon listens on both sockets in it.
std::filesystem::path run_dir();
inline constexpr std::string_view control_socket_name = "control.sock";
inline constexpr std::string_view plugin_socket_name = "plugin.sock";

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Who is at the other end, as the kernel saw it when the connection was made.
struct Peer {
  uid_t uid = 0;
  std::vector<gid_t> groups;  // the primary group first
};

// Replaces a socket file that is already there. Anyone may connect: check the Peer.
Result<UniqueFd> listen_at(const std::filesystem::path& path);
// Never waits, not even for a listener whose backlog is full.
Result<UniqueFd> connect_to(const std::filesystem::path& path);

// A non-blocking stream socket with a buffer each way.
class Connection {
 public:
  explicit Connection(UniqueFd fd) : fd_(std::move(fd)) {}

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] std::optional<Peer> peer() const;

  // Reads at most a megabyte, so that one peer cannot hold the caller. False once the peer has gone.
  bool receive();
  [[nodiscard]] std::string_view received() const { return inbox_; }
  void consume(std::size_t bytes);

  void queue(std::string bytes);
  // Sends what the socket takes now. False once the peer has gone.
  bool flush();
  [[nodiscard]] std::size_t unsent() const { return outbox_.size() - sent_; }

 private:
  UniqueFd fd_;
  std::string inbox_;
  std::string outbox_;
  std::size_t sent_ = 0;
};

// The next connection that is waiting, if any.
std::optional<Connection> accept_from(const UniqueFd& listener);

}  // namespace ibshare::wire
