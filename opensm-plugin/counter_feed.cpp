#include "opensm-plugin/counter_feed.hpp"

#include <pthread.h>

#include <algorithm>

#include "wire/readings.hpp"

namespace ibshare::plugin {

// In the order in which they depend on each other.
struct CounterFeed::Session {
  std::unique_ptr<mad::Transport> transport;
  std::unique_ptr<mad::Engine> engine;
  std::shared_ptr<const wire::Snapshot> snapshot;
  std::unique_ptr<collect::Collector> collector;
  mad::Pace pace;
  std::vector<Lid> managers;
  bool deaf = false;  // no MAD of the last sweep was answered

  void close() {
    collector.reset();
    snapshot.reset();
    engine.reset();
    transport.reset();
    deaf = false;
  }
};

CounterFeed::CounterFeed(OpenTransport open, std::function<void()> ready)
    : open_(std::move(open)), ready_(std::move(ready)), thread_([this] { run(); }) {}

CounterFeed::~CounterFeed() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (engine_ != nullptr) engine_->cancel();
  }
  changed_.notify_all();
  thread_.join();
}

void CounterFeed::order(std::optional<Orders> orders) {
  const std::lock_guard lock(mutex_);
  orders_.swap(orders);
  if (!orders_) readings_.reset();
  changed_.notify_all();
}

std::optional<wire::Readings> CounterFeed::take() {
  const std::lock_guard lock(mutex_);
  if (readings_) changed_.notify_all();
  return std::exchange(readings_, std::nullopt);
}

std::string CounterFeed::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

void CounterFeed::set_engine(mad::Engine* engine) {
  const std::lock_guard lock(mutex_);
  engine_ = engine;
  if (engine != nullptr && stopping_) engine->cancel();
}

std::optional<CounterFeed::Orders> CounterFeed::wait_for_turn(TimePoint last) {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!orders_ || readings_) {
      changed_.wait(lock);
    } else if (const TimePoint due = last + orders_->collect.period; std::chrono::steady_clock::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      return orders_;
    }
  }
  return std::nullopt;
}

Result<wire::Readings> CounterFeed::sweep(Session& session, const Orders& orders) {
  const wire::Collect& collect = orders.collect;
  // A port that hears nothing may have lost its device, as after a driver restart.
  if (session.deaf || session.pace != collect.pace) {
    set_engine(nullptr);
    session.close();
  }
  if (!session.collector) {
    const mad::Pace& pace = session.pace = collect.pace;
    auto transport = open_(orders.local_port, pace.timeout);
    if (!transport) return fail(transport.error());
    session.transport = std::move(*transport);
    session.engine = std::make_unique<mad::Engine>(*session.transport, pace);
    session.collector = std::make_unique<collect::Collector>(*session.engine);
    set_engine(session.engine.get());
  }
  session.engine->set_keys(wire::keys_of(collect));
  if (session.snapshot != orders.snapshot || session.managers != collect.managers) {
    session.collector->set_fabric(orders.snapshot->fabric, collect.managers);
    session.snapshot = orders.snapshot;
    session.managers = collect.managers;
  }

  const mad::Counts before = session.engine->counts();
  wire::Readings readings = wire::take_readings(collect, *session.collector, *session.engine);
  const auto& samples = readings.sweep.ports;
  session.deaf = !samples.empty() && session.engine->counts().answered == before.answered &&
                 std::ranges::all_of(samples, &PortSample::unanswered);
  return readings;
}

void CounterFeed::run() {
  pthread_setname_np(pthread_self(), "ibshare-collect");
  Session session;
  TimePoint last{};
  while (true) {
    std::optional<wire::Readings> readings;
    std::string error;
    try {
      const auto orders = wait_for_turn(last);
      if (!orders) break;
      last = std::chrono::steady_clock::now();
      auto result = sweep(session, *orders);
      if (result) {
        readings = std::move(*result);
      } else {
        error = result.error().text();
      }
    } catch (const std::exception& exception) {
      error = exception.what();
      session.deaf = true;
    }
    {
      const std::lock_guard lock(mutex_);
      if (orders_) readings_ = std::move(readings);
      error_ = std::move(error);
    }
    ready_();
  }
  set_engine(nullptr);
}

}  // namespace ibshare::plugin
