#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>
#include <vector>

#include "base/result.hpp"

namespace ibshare::lab {

using Clock = std::chrono::steady_clock;
using PollSet = std::vector<pollfd>;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// "WHAT: " and errno's text.
inline tl::unexpected<Error> system_failure(const std::string& what, std::string remedy = {}) {
  return fail({}, what + ": " + std::generic_category().message(errno), std::move(remedy));
}

}  // namespace ibshare::lab
