#pragma once

#include <functional>
#include <memory>

#include "fabric/units.hpp"

struct sd_event;
struct sd_event_source;

namespace ibshare::service {

// A callback's place in the loop, which it leaves when this is destroyed, even by the callback itself.
class Watch {
 public:
  Watch() = default;

  // For a descriptor: what it waits for.
  void wait_for(bool readable, bool writable);

 private:
  friend class EventLoop;
  struct Release {
    void operator()(sd_event_source* source) const;
  };

  std::unique_ptr<std::function<void()>> callback_;
  std::unique_ptr<sd_event_source, Release> source_;
};

// sd-event with C++ callbacks. It feeds systemd's watchdog. Where the system refuses, it throws.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  [[nodiscard]] Watch on_descriptor(int fd, std::function<void()> callback);
  // The signal must be blocked in every thread.
  [[nodiscard]] Watch on_signal(int signal, std::function<void()> callback);

  // Runs one callback, or none if the time passes first.
  void run_once(Duration at_most);

 private:
  sd_event* event_ = nullptr;
};

}  // namespace ibshare::service
