#include "wire/socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace ibshare::wire {
namespace {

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

std::optional<Peer> peer_of(int fd) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return std::nullopt;

  // The first call only learns the size.
  size = 0;
  getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.insert(groups.begin(), credentials.gid);
  return Peer{credentials.uid, std::move(groups)};
}

}  // namespace ibshare::wire
