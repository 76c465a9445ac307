#include "lab/runner/virtual_transport.hpp"

namespace ibshare::lab {

bool VirtualTransport::send(const mad::Packet& packet) {
  const std::optional<PortId> port = engine_.fabric().find_port(packet.lid);
  if (!port || !agents_.admit(*port, packet.bytes)) return true;
  const mad::Packet reply{packet.lid, agents_.answer(*port, packet.bytes)};
  if (const auto due = agents_.reply_time(*port, now_)) replies_.emplace(*due, reply);
  return true;
}

std::optional<mad::Packet> VirtualTransport::receive(TimePoint deadline) {
  if (replies_.empty() || replies_.begin()->first > std::max(deadline, now_)) {
    wait_until(deadline);
    return std::nullopt;
  }
  const auto reply = replies_.extract(replies_.begin());
  wait_until(reply.key());
  return reply.mapped();
}

void VirtualTransport::wait_until(TimePoint time) {
  if (time <= now_) return;
  now_ = time;
  if (on_time_) on_time_(now_);
}

}  // namespace ibshare::lab
