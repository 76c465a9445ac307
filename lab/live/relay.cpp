#include "lab/live/relay.hpp"

#include <fmt/format.h>

#include "formats/text.hpp"

namespace ibshare::lab {
namespace {

constexpr Duration roll_call_period = std::chrono::milliseconds(250);
constexpr int burst = 64;                   // MADs from one socket before the next has its turn
constexpr std::size_t high_backlog = 1024;  // beyond it, a client's own writes are left to block

pollfd interest(const SimSocket& socket, bool read) {
  return {socket.fd(), static_cast<short>((read ? POLLIN : 0) | (socket.backlog() > 0 ? POLLOUT : 0))};
}

}  // namespace

std::string ibsim_node_name(const Node& node) {
  return fmt::format("{}-{:016x}", "HSR"[raw(node.type)], raw(node.guid));
}

Relay::Relay(SimSocket door, std::string name, std::string ibsim_name, const Engine& engine, Agents& agents)
    : door_(std::move(door)),
      name_(std::move(name)),
      ibsim_name_(std::move(ibsim_name)),
      engine_(engine),
      agents_(agents) {}

TimePoint Relay::prepare(PollSet& polls) {
  door_poll_ = polls.size();
  polls.push_back(interest(door_, true));
  TimePoint deadline = clients_.empty() ? TimePoint::max() : next_roll_call_;
  for (auto& [sender, client] : clients_) {
    client.first_poll = polls.size();
    polls.push_back(interest(client.control, true));
    polls.push_back(interest(client.ibsim, client.interposer.has_value()));
    polls.push_back(interest(client.program, client.ibsim.backlog() + client.delayed.size() < high_backlog));
    if (!client.delayed.empty()) deadline = std::min(deadline, client.delayed.begin()->first);
  }
  return deadline;
}

bool Relay::serve(const PollSet& polls, TimePoint now) {
  bool moved = false;
  for (auto entry = clients_.begin(); entry != clients_.end();) {
    Client& client = entry->second;
    if (client.interposer) moved |= exchange(client, polls, now);
    const auto reply =
        polls[client.first_poll].revents != 0 ? client.control.receive_control() : std::nullopt;
    entry = reply && !on_reply(entry->first, client, *reply) ? release(entry) : std::next(entry);
  }
  if (polls[door_poll_].revents != 0) {
    std::string sender;
    while (const auto message = door_.receive_control(&sender)) on_request(sender, *message);
  }
  if (now >= next_roll_call_) {
    release_dead();
    next_roll_call_ = now + roll_call_period;
  }
  return moved;
}

bool Relay::exchange(Client& client, const PollSet& polls, TimePoint now) {
  bool moved = false;
  const auto deliver = [&](const Interposer::Delivery& delivery) {
    moved = true;
    if (delivery.at > now) {
      client.delayed.emplace(delivery.at, delivery.message);
    } else {
      (delivery.to_ibsim ? client.ibsim : client.program).send(delivery.message);
    }
  };
  const auto drain = [&](SimSocket& socket, const pollfd& polled, auto&& decide) {
    if ((polled.revents & ~POLLIN) != 0) socket.flush();
    for (int i = 0; i < burst && (polled.revents & ~POLLOUT) != 0; ++i) {
      const std::optional<SimMad> message = socket.receive();
      if (!message) return;
      deliver(decide(*message));
    }
  };
  while (!client.delayed.empty() && client.delayed.begin()->first <= now) {
    client.program.send(client.delayed.extract(client.delayed.begin()).mapped());
  }
  while (const auto overdue = client.interposer->take_overdue(now)) client.program.send(*overdue);
  drain(client.ibsim, polls[client.first_poll + 1],
        [&](const SimMad& message) { return client.interposer->from_ibsim(message, now); });
  drain(client.program, polls[client.first_poll + 2],
        [&](const SimMad& message) { return client.interposer->from_client(message, now); });
  return moved;
}

void Relay::on_request(const std::string& sender, SimControl message) {
  const auto known = clients_.find(sender);
  if (message.type == SimControl::connect) {
    if (known != clients_.end()) release(known);
    release_dead();
    if (enrol(sender, message)) return;
  } else if (known != clients_.end() && message.type == SimControl::disconnect) {
    release(known);
    door_.send_to(sender, message);
    return;
  } else if (known != clients_.end()) {
    if (message.type == SimControl::set_manager) known->second.manager = message.id != 0;
    known->second.control.send_to(ibsim_name_ + ":ctl", message);
    return;
  }
  message.type = SimControl::error;
  door_.send_to(sender, message);
}

Result<> Relay::enrol(const std::string& sender, SimControl message) {
  const std::uint32_t process = std::exchange(message.id, ++last_id_);
  IBSHARE_TRY(control, SimSocket::bind(fmt::format("{}:ctl{}", ibsim_name_, message.id)));
  IBSHARE_TRY(ibsim, SimSocket::bind(fmt::format("{}:in{}", ibsim_name_, message.id)));
  control.send_to(ibsim_name_ + ":ctl", message);
  clients_.emplace(sender, Client{.process = process,
                                  .manager = message.manager != 0,
                                  .control = std::move(control),
                                  .ibsim = std::move(ibsim)});
  return {};
}

bool Relay::on_reply(const std::string& sender, Client& client, SimControl message) {
  const bool connecting = !client.interposer;
  if (connecting && message.type == SimControl::connect && !attach(client, message)) {
    message.type = SimControl::error;
  }
  door_.send_to(sender, message);
  return !connecting || message.type == SimControl::connect;
}

bool Relay::attach(Client& client, const SimControl& reply) {
  const Fabric& fabric = engine_.fabric();
  const auto guid = formats::Scanner(std::string_view(reply.node.data() + 2, 16)).number(16);
  const NodeId node = fabric.find_node(Guid{guid.value_or(0)}).value_or(NodeId{});
  client.slot = reply.id;
  client.interposer.emplace(engine_, agents_, fabric.port(node, fabric[node].is_switch() ? 0 : 1));
  auto program = SimSocket::bind(fmt::format("{}:out{}", name_, client.slot));
  if (!program) return false;
  client.program = std::move(*program);
  return client.program.connect(inbox_of(client)) &&
         client.ibsim.connect(fmt::format("{}:out{}", ibsim_name_, client.slot));
}

Relay::Clients::iterator Relay::release(Clients::iterator entry) {
  Client& client = entry->second;
  const auto tell_ibsim = [&](SimControl::Type type) {
    client.control.send_to(ibsim_name_ + ":ctl", {.slot = client.slot, .type = type});
  };
  if (client.interposer) {
    if (client.manager) tell_ibsim(SimControl::set_manager);
    tell_ibsim(SimControl::disconnect);
  }
  return clients_.erase(entry);
}

// ibsim has ten slots, and would let a killed client keep its own.
void Relay::release_dead() {
  for (auto entry = clients_.begin(); entry != clients_.end();) {
    const bool dead = entry->second.interposer && !SimSocket::exists(inbox_of(entry->second));
    entry = dead ? release(entry) : std::next(entry);
  }
}

std::string Relay::inbox_of(const Client& client) const {
  return fmt::format("{}:in{}", name_, client.process);
}

}  // namespace ibshare::lab
