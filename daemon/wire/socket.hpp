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
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Who is at the other end, as the kernel saw it when the connection was made.
struct Peer {
  uid_t uid = 0;
  std::vector<gid_t> groups;  // the primary group first
};

std::optional<Peer> peer_of(int fd);

// Replaces a socket file that is already there. Anyone may connect: check the Peer.
Result<UniqueFd> listen_at(const std::filesystem::path& path);
// Never waits, not even for a listener whose backlog is full.
Result<UniqueFd> connect_to(const std::filesystem::path& path);

}  // namespace ibshare::wire
