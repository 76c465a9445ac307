#pragma once

#include <functional>
#include <map>

#include "lab/agents/agents.hpp"
#include "mad/transport.hpp"

namespace ibshare::lab {

// The agents behind the daemon's own transport interface, in virtual time. Time passes only while the caller
// waits, and a request acts when its device gets to it.
class VirtualTransport final : public mad::Transport {
 public:
  // `on_time` is told whenever the clock moves, so that traffic can keep up.
  VirtualTransport(const Engine& engine, Agents& agents, std::function<void(TimePoint)> on_time = {})
      : engine_(engine), agents_(agents), on_time_(std::move(on_time)) {}

  bool send(const mad::Packet& packet) override;
  std::optional<mad::Packet> receive(TimePoint deadline) override;
  [[nodiscard]] TimePoint now() const override { return now_; }

  void wait_until(TimePoint time);

 private:
  struct Queued {
    PortId port{};
    mad::Packet request;
    std::optional<TimePoint> reply;
  };

  void serve_next();
  void move_clock(TimePoint time);

  const Engine& engine_;
  Agents& agents_;
  std::function<void(TimePoint)> on_time_;
  TimePoint now_{};
  std::multimap<TimePoint, Queued> requests_;
  std::multimap<TimePoint, mad::Packet> replies_;
};

}  // namespace ibshare::lab
