#pragma once

#include <atomic>
#include <mutex>

#include "reconcile/events.hpp"
#include "reconcile/status.hpp"

// What the servers' threads share with the core's.
namespace ibshare::api {

inline reconcile::Ticket new_ticket() {
  static std::atomic<std::uint64_t> last = 0;
  return reconcile::Ticket{++last};
}

// The core's latest status, for any thread.
class Board {
 public:
  void publish(Status status) {
    auto next = std::make_shared<const Status>(std::move(status));
    const std::lock_guard lock(mutex_);
    status_.swap(next);
  }
  [[nodiscard]] std::shared_ptr<const Status> read() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Status> status_;
};

}  // namespace ibshare::api
