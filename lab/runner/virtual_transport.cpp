#include "lab/runner/virtual_transport.hpp"

namespace ibshare::lab {

bool VirtualTransport::send(const mad::Packet& packet) {
  const std::optional<PortId> port = engine_.fabric().find_port(packet.lid);
  if (!port) return true;
  const bool cut_off = !engine_.port(*port).on_switch && !engine_.port(*port).up;
  if (cut_off || !agents_.admit(*port, packet.bytes)) return true;
  const Agents::Service service = agents_.schedule(*port, now_);
  requests_.emplace(service.acts, Queued{*port, packet, service.reply});
  return true;
}

std::optional<mad::Packet> VirtualTransport::receive(TimePoint deadline) {
  deadline = std::max(deadline, now_);
  const auto wake = [&] { return replies_.empty() ? deadline : std::min(deadline, replies_.begin()->first); };
  while (!requests_.empty() && requests_.begin()->first <= wake()) serve_next();
  move_clock(wake());
  if (replies_.empty() || replies_.begin()->first > now_) return std::nullopt;
  return replies_.extract(replies_.begin()).mapped();
}

void VirtualTransport::wait_until(TimePoint time) {
  while (!requests_.empty() && requests_.begin()->first <= time) serve_next();
  move_clock(time);
}

void VirtualTransport::serve_next() {
  const auto next = requests_.extract(requests_.begin());
  const auto& [port, request, due] = next.mapped();
  move_clock(next.key());
  const mad::Packet reply{request.lid, agents_.answer(port, request.bytes)};
  if (due) replies_.emplace(*due, reply);
}

void VirtualTransport::move_clock(TimePoint time) {
  if (time <= now_) return;
  now_ = time;
  if (on_time_) on_time_(now_);
}

}  // namespace ibshare::lab
