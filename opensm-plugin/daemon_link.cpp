#include "opensm-plugin/daemon_link.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace ibshare::plugin {
namespace {

// How soon a lost mastership or a new daemon is noticed.
constexpr int link_tick_ms = 100;
constexpr std::chrono::seconds heartbeat_period{1};
constexpr std::chrono::seconds description_period{2};

void merge_names(std::vector<PortKey>& into, const std::vector<PortKey>& more) {
  into.insert(into.end(), more.begin(), more.end());
  std::ranges::sort(into);
  into.erase(std::unique(into.begin(), into.end()), into.end());
}

// The daemon decides what OpenSM writes, so it must be root, OpenSM's user or the run directory's owner.
bool is_trusted_daemon(const Connection& connection, const std::filesystem::path& socket) {
  const auto peer = wire::peer_of(connection.fd());
  struct stat directory {};
  return peer && (peer->uid == 0 || peer->uid == geteuid() ||
                  (stat(socket.parent_path().c_str(), &directory) == 0 && directory.st_uid == peer->uid));
}

}  // namespace

DaemonLink::DaemonLink(Host host, TableStore& tables, std::filesystem::path socket)
    : host_(std::move(host)),
      tables_(tables),
      socket_(std::move(socket)),
      wakeup_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      feed_(host_.open_transport, [this] { wake(); }),
      thread_([this] { run(); }) {}

DaemonLink::~DaemonLink() {
  stopping_ = true;
  wake();
  thread_.join();
}

void DaemonLink::publish(SubnetNews news) {
  std::optional<SubnetNews> next(std::move(news));
  {
    const std::lock_guard lock(mutex_);
    if (news_) merge_names(next->rewritten, news_->rewritten);
    news_.swap(next);
  }
  wake();
}

void DaemonLink::wake() { eventfd_write(wakeup_.get(), 1); }

void DaemonLink::wait() {
  std::array<pollfd, 2> watched{{{wakeup_.get(), POLLIN, 0}, {-1, POLLIN, 0}}};
  if (session_) {
    watched[1].fd = session_->connection.fd();
    if (session_->connection.unsent() > 0) watched[1].events |= POLLOUT;
  }
  poll(watched.data(), watched.size(), link_tick_ms);
  eventfd_t count = 0;
  eventfd_read(wakeup_.get(), &count);
}

void DaemonLink::run() {
  pthread_setname_np(pthread_self(), "ibshare-link");
  for (; !stopping_; wait()) {
    try {
      const TimePoint now = std::chrono::steady_clock::now();
      follow_opensm(now);
      if (!session_) connect();
      if (!session_) continue;
      if (const auto received = receive(); !received) {
        disconnect(received.error().text());
        continue;
      }
      send(now);
    } catch (const std::exception& exception) {
      disconnect(exception.what());
    }
  }
}

void DaemonLink::follow_opensm(TimePoint now) {
  std::optional<SubnetNews> news;
  {
    const std::lock_guard lock(mutex_);
    news.swap(news_);
  }
  // After taking the news, which only a master makes: a state read earlier could be older than it.
  host_.read_manager(manager_);
  manager_.collector_error = feed_.error();
  if (manager_.state != wire::ManagerState::master) {
    snapshot_.reset();
    direct_feed();
  } else if (news) {
    manager_.routing_engine = news->routing_engine;
    manager_.engine_owns_lanes = news->engine_owns_lanes;
    if (session_) merge_names(session_->rewritten, news->rewritten);
    adopt(std::move(news->snapshot));
  } else if (snapshot_ && session_ && now - descriptions_read_ >= description_period) {
    descriptions_read_ = now;
    auto descriptions = host_.new_descriptions(snapshot_->fabric);
    if (descriptions.empty()) return;
    wire::Snapshot renamed = *snapshot_;
    for (auto& [node, description] : descriptions) renamed.fabric.describe(node, std::move(description));
    adopt(std::move(renamed));
  }
}

void DaemonLink::adopt(wire::Snapshot snapshot) {
  if (snapshot_ && snapshot_->fabric == snapshot.fabric && snapshot_->routes == snapshot.routes &&
      snapshot_->partitions == snapshot.partitions) {
    return;
  }
  snapshot.serial = ++last_serial_;
  snapshot_ = std::make_shared<const wire::Snapshot>(std::move(snapshot));
  direct_feed();
}

void DaemonLink::connect() {
  auto fd = wire::connect_to(socket_);
  if (!fd) return log_once("waiting for ibshared at " + socket_.string());
  Connection connection(std::move(*fd));
  if (!is_trusted_daemon(connection, socket_)) {
    return log_once("ignoring the listener at " + socket_.string() +
                    ": its user does not own that directory");
  }
  session_.emplace(Session{std::move(connection)});
}

void DaemonLink::disconnect(const std::string& why) {
  session_.reset();
  direct_feed();
  log_once("lost ibshared: " + why);
}

Result<> DaemonLink::receive() {
  if (!session_->connection.receive()) return fail({}, "it closed the connection", "");
  while (true) {
    auto message = session_->connection.take_message(wire::max_daemon_frame_bytes);
    if (!message) return fail(message.error());
    if (!*message) return {};
    log_once("connected to ibshared");
    if (auto* collect = std::get_if<wire::Collect>(&**message)) {
      session_->collect = std::move(*collect);
      direct_feed();
    } else if (auto* tables = std::get_if<wire::Tables>(&**message)) {
      const auto stored = tables_.replace(std::move(*tables));
      manager_.cache_error = stored ? "" : stored.error().text();
    } else {
      return fail({}, "it sent a message that only a plugin sends", "");
    }
  }
}

void DaemonLink::send(TimePoint now) {
  Session& session = *session_;
  if (session.connection.unsent() == 0) {
    // First, so that the daemon knows of a new routing engine before it sees its routes.
    if (session.manager_sent != manager_ || now - session.manager_sent_at >= heartbeat_period) {
      session.connection.queue(wire::encode(manager_));
      session.manager_sent = manager_;
      session.manager_sent_at = now;
    }
    if (snapshot_ && session.serial_sent != snapshot_->serial) {
      session.connection.queue(wire::encode(*snapshot_));
      session.serial_sent = snapshot_->serial;
    }
    if (!session.rewritten.empty()) {
      session.connection.queue(wire::encode(wire::Rewritten{std::exchange(session.rewritten, {})}));
    }
    if (const auto readings = feed_.take()) session.connection.queue(wire::encode(*readings));
  }
  if (!session.connection.flush()) disconnect("it closed the connection");
}

// Sweeps run only on the daemon's orders, and only for the snapshot that those orders speak of.
void DaemonLink::direct_feed() {
  const bool wanted = session_ && snapshot_ && session_->collect.serial == snapshot_->serial &&
                      session_->collect.period > Duration::zero();
  if (!wanted) return feed_.order(std::nullopt);
  feed_.order(CounterFeed::Orders{snapshot_, session_->collect, manager_.port_guid});
}

// A daemon that is absent, or that refuses us, is tried ten times a second.
void DaemonLink::log_once(const std::string& text) {
  if (text == last_log_) return;
  last_log_ = text;
  host_.log(text);
}

}  // namespace ibshare::plugin
