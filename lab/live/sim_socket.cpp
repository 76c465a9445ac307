#include "lab/live/sim_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

namespace ibshare::lab {
namespace {

constexpr std::size_t most_unsent = 4096;

// ibsim's abstract names include their final NUL.
struct SimAddress {
  explicit SimAddress(const std::string& name) {
    const std::size_t copied = name.copy(address.sun_path + 1, sizeof address.sun_path - 2);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + copied + 2);
  }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size;
};

Descriptor datagram_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

}  // namespace

Result<SimSocket> SimSocket::bind(const std::string& name) {
  SimSocket made;
  made.socket_ = datagram_socket();
  SimAddress address(name);
  if (::bind(made.fd(), address.get(), address.size) != 0)
    return system_failure("cannot bind socket " + name);
  return made;
}

bool SimSocket::exists(const std::string& name) {
  SimSocket probe;
  probe.socket_ = datagram_socket();
  // A socket that is connected to another refuses with EPERM.
  return probe.connect(name) || errno != ECONNREFUSED;
}

bool SimSocket::connect(const std::string& name) {
  SimAddress address(name);
  return ::connect(fd(), address.get(), address.size) == 0;
}

// A client has one control message outstanding at most, so the receiver's queue has room.
void SimSocket::send_to(const std::string& name, const SimControl& message) {
  SimAddress address(name);
  sendto(fd(), &message, sizeof message, MSG_NOSIGNAL, address.get(), address.size);
}

std::optional<SimControl> SimSocket::receive_control(std::string* sender) {
  SimControl message;
  SimAddress from("");
  from.size = sizeof from.address - 1;
  if (recvfrom(fd(), &message, sizeof message, 0, from.get(), &from.size) != sizeof message)
    return std::nullopt;
  if (sender != nullptr) *sender = from.address.sun_path + 1;
  return message;
}

void SimSocket::send(const SimMad& message) {
  if (unsent_.size() == most_unsent) unsent_.pop_front();
  unsent_.push_back(message);
  if (unsent_.size() == 1) flush();
}

void SimSocket::flush() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    if (::send(fd(), &unsent_.front(), sizeof(SimMad), MSG_NOSIGNAL) < 0 && errno == EAGAIN) return;
  }
}

std::optional<SimMad> SimSocket::receive() {
  SimMad message;
  if (recv(fd(), &message, sizeof message, 0) != sizeof message) return std::nullopt;
  return message;
}

}  // namespace ibshare::lab
