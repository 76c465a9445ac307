#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "mad/engine.hpp"
#include "wire/messages.hpp"

namespace ibshare::plugin {

// Opens a transport for the performance and congestion classes on the port with this GUID.
using OpenTransport = std::function<Result<std::unique_ptr<mad::Transport>>(Guid port, Duration timeout)>;

// The collector's thread. It keeps one sweep for its reader and takes no other until that one is gone, so a
// daemon that is slow or absent costs neither memory nor MADs, and the counters lose nothing.
class CounterFeed {
 public:
  struct Orders {
    std::shared_ptr<const wire::Snapshot> snapshot;
    wire::Collect collect;
    Guid local_port{};
  };

  // `ready` is called on the feed's thread when there is something to take.
  CounterFeed(OpenTransport open, std::function<void()> ready);
  // Abandons the sweep in progress, and waits only for the MADs on the wire.
  ~CounterFeed();
  CounterFeed(const CounterFeed&) = delete;
  CounterFeed& operator=(const CounterFeed&) = delete;

  // Nothing stops the sweeps.
  void order(std::optional<Orders> orders);
  std::optional<wire::Readings> take();
  // Why the last sweep could not be made, or nothing.
  [[nodiscard]] std::string error() const;

 private:
  struct Session;

  void run();
  std::optional<Orders> wait_for_turn(TimePoint last);
  Result<wire::Readings> sweep(Session& session, const Orders& orders);
  void set_engine(mad::Engine* engine);

  OpenTransport open_;
  std::function<void()> ready_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Orders> orders_;
  std::optional<wire::Readings> readings_;
  std::string error_;
  mad::Engine* engine_ = nullptr;  // for cancelling
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ibshare::plugin
