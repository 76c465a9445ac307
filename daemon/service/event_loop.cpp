#include "service/event_loop.hpp"

#include <systemd/sd-event.h>

#include <system_error>

namespace ibshare::service {
namespace {

void check_sd_event(int result) {
  if (result < 0) throw std::system_error(-result, std::generic_category(), "event loop");
}

// Calls a copy, since the callback may destroy its own Watch.
int dispatch(void* callback) {
  const std::function<void()> copy = *static_cast<std::function<void()>*>(callback);
  copy();
  return 0;
}

}  // namespace

void Watch::Release::operator()(sd_event_source* source) const { sd_event_source_disable_unref(source); }

void Watch::wait_for(bool readable, bool writable) {
  check_sd_event(
      sd_event_source_set_io_events(source_.get(), (readable ? EPOLLIN : 0U) | (writable ? EPOLLOUT : 0U)));
}

EventLoop::EventLoop() {
  check_sd_event(sd_event_new(&event_));
  check_sd_event(sd_event_set_watchdog(event_, 1));
}

EventLoop::~EventLoop() { sd_event_unref(event_); }

Watch EventLoop::on_descriptor(int fd, std::function<void()> callback) {
  Watch watch;
  watch.callback_ = std::make_unique<std::function<void()>>(std::move(callback));
  sd_event_source* source = nullptr;
  const auto handler = [](sd_event_source*, int, std::uint32_t, void* data) { return dispatch(data); };
  check_sd_event(sd_event_add_io(event_, &source, fd, EPOLLIN, handler, watch.callback_.get()));
  watch.source_.reset(source);
  return watch;
}

Watch EventLoop::on_signal(int signal, std::function<void()> callback) {
  Watch watch;
  watch.callback_ = std::make_unique<std::function<void()>>(std::move(callback));
  sd_event_source* source = nullptr;
  const auto handler = [](sd_event_source*, const signalfd_siginfo*, void* data) { return dispatch(data); };
  check_sd_event(sd_event_add_signal(event_, &source, signal, handler, watch.callback_.get()));
  watch.source_.reset(source);
  return watch;
}

void EventLoop::run_once(Duration at_most) {
  check_sd_event(sd_event_run(event_, std::chrono::ceil<std::chrono::microseconds>(at_most).count()));
}

}  // namespace ibshare::service
