#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "opensm-plugin/connection.hpp"
#include "opensm-plugin/counter_feed.hpp"
#include "opensm-plugin/table_store.hpp"
#include "wire/messages.hpp"

namespace ibshare::plugin {

// What the link needs of OpenSM. None of these may wait for it.
struct Host {
  // Updates the state, options and other managers.
  std::function<void(wire::Manager& manager)> read_manager;
  // Those that differ from the fabric's. A host names itself after its link is up, and no sweep follows.
  std::function<std::vector<std::pair<NodeId, std::string>>(const Fabric& fabric)> new_descriptions;
  std::function<void(const std::string& text)> log;
  OpenTransport open_transport;
};

// The outcome of one of OpenSM's sweeps.
struct SubnetNews {
  wire::Snapshot snapshot;
  std::string routing_engine;
  bool engine_owns_lanes = false;
  std::vector<PortKey> rewritten;
};

// The thread that talks to the daemon, connecting again whenever it must. It holds only the latest of each
// kind of message, and encodes one only when the socket has taken the last.
class DaemonLink {
 public:
  DaemonLink(Host host, TableStore& tables, std::filesystem::path socket);
  ~DaemonLink();
  DaemonLink(const DaemonLink&) = delete;
  DaemonLink& operator=(const DaemonLink&) = delete;

  // From OpenSM's sweeper. Returns at once.
  void publish(SubnetNews news);

 private:
  void run();
  void wake();
  void wait();
  void follow_opensm(TimePoint now);
  void adopt(wire::Snapshot snapshot);
  void connect();
  void disconnect(const std::string& why);
  Result<> receive();
  void send(TimePoint now);
  void direct_feed();
  void log_once(const std::string& text);

  Host host_;
  TableStore& tables_;
  std::filesystem::path socket_;
  wire::UniqueFd wakeup_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::optional<SubnetNews> news_;  // under mutex_

  // The rest belongs to the link's thread.
  wire::Manager manager_;
  std::shared_ptr<const wire::Snapshot> snapshot_;  // null unless master
  std::uint64_t last_serial_ = 0;
  TimePoint descriptions_read_{};
  std::string last_log_;

  struct Session {
    Connection connection;
    std::optional<wire::Manager> manager_sent;
    TimePoint manager_sent_at{};
    std::uint64_t serial_sent = 0;
    std::vector<PortKey> rewritten;
    wire::Collect collect;
  };
  std::optional<Session> session_;

  CounterFeed feed_;
  std::thread thread_;
};

}  // namespace ibshare::plugin
