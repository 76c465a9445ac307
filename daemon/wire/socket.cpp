#include "wire/socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace ibshare::wire {
namespace {

constexpr std::size_t receive_burst_bytes = 1 << 20;

struct Endpoint {
  UniqueFd fd;
  sockaddr_un address{.sun_family = AF_UNIX};

  [[nodiscard]] const sockaddr* generic() const { return reinterpret_cast<const sockaddr*>(&address); }
};

tl::unexpected<Error> socket_failure(const std::filesystem::path& path, const std::string& action) {
  return fail({path}, "cannot " + action + ": " + std::generic_category().message(errno), "");
}

Result<Endpoint> open_endpoint(const std::filesystem::path& path) {
  Endpoint endpoint;
  if (path.native().size() >= sizeof endpoint.address.sun_path) {
    return fail({path}, "the path is too long for a socket", "set IBSHARE_RUN_DIR to a shorter one");
  }
  path.native().copy(endpoint.address.sun_path, path.native().size());
  endpoint.fd = UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!endpoint.fd) return socket_failure(path, "make a socket");
  return endpoint;
}

bool worth_retrying() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

std::filesystem::path run_dir() {
  const char* value = std::getenv("IBSHARE_RUN_DIR");
  return value != nullptr && *value != '\0' ? value : "/run/ibshare";
}

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

Result<UniqueFd> listen_at(const std::filesystem::path& path) {
  auto endpoint = open_endpoint(path);
  if (!endpoint) return fail(endpoint.error());
  unlink(path.c_str());
  if (bind(endpoint->fd.get(), endpoint->generic(), sizeof endpoint->address) != 0 ||
      chmod(path.c_str(), 0666) != 0 || listen(endpoint->fd.get(), SOMAXCONN) != 0) {
    return socket_failure(path, "listen");
  }
  return std::move(endpoint->fd);
}

Result<UniqueFd> connect_to(const std::filesystem::path& path) {
  auto endpoint = open_endpoint(path);
  if (!endpoint) return fail(endpoint.error());
  if (connect(endpoint->fd.get(), endpoint->generic(), sizeof endpoint->address) != 0) {
    return socket_failure(path, "connect");
  }
  return std::move(endpoint->fd);
}

std::optional<Connection> accept_from(const UniqueFd& listener) {
  UniqueFd fd(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  return fd ? std::optional<Connection>(std::move(fd)) : std::nullopt;
}

std::optional<Peer> Connection::peer() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return std::nullopt;

  // The first call only learns the size.
  size = 0;
  getsockopt(fd(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.insert(groups.begin(), credentials.gid);
  return Peer{credentials.uid, std::move(groups)};
}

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

void Connection::consume(std::size_t bytes) {
  inbox_.erase(0, bytes);
  // A snapshot is tens of megabytes and comes seldom.
  if (bytes > receive_burst_bytes) inbox_.shrink_to_fit();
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

}  // namespace ibshare::wire
