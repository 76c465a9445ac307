#include "opensm-plugin/connection.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "wire/frame.hpp"

namespace ibshare::plugin {
namespace {

constexpr std::size_t receive_burst_bytes = 1 << 20;

bool worth_retrying() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

bool Connection::receive() {
  std::array<char, 65536> chunk;
  for (std::size_t total = 0; total < receive_burst_bytes;) {
    const ssize_t count = recv(fd(), chunk.data(), chunk.size(), 0);
    // What came before the end is reported first; the next call meets the end again.
    if (count == 0) return total > 0;
    if (count < 0) return total > 0 || worth_retrying();
    inbox_.append(chunk.data(), count);
    total += count;
  }
  return true;
}

Result<std::optional<wire::Message>> Connection::take_message(std::size_t max_bytes) {
  if (inbox_.size() < wire::frame_header_bytes) return std::nullopt;
  IBSHARE_TRY(size, wire::frame_size(inbox_, max_bytes));
  if (inbox_.size() < size) return std::nullopt;
  IBSHARE_TRY(message, wire::decode(std::string_view(inbox_).substr(0, size)));
  inbox_.erase(0, size);
  // Tables can be megabytes, and come seldom.
  if (size > receive_burst_bytes) inbox_.shrink_to_fit();
  return std::optional(std::move(message));
}

void Connection::queue(std::string bytes) {
  if (outbox_.empty()) {
    outbox_ = std::move(bytes);
  } else {
    outbox_.erase(0, std::exchange(sent_, 0));
    outbox_ += bytes;
  }
}

bool Connection::flush() {
  while (unsent() > 0) {
    const ssize_t count = send(fd(), outbox_.data() + sent_, unsent(), MSG_NOSIGNAL);
    if (count < 0) return worth_retrying();
    sent_ += count;
  }
  std::string().swap(outbox_);
  sent_ = 0;
  return true;
}

}  // namespace ibshare::plugin
