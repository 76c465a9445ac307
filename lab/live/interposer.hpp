#pragma once

#include <unordered_map>

#include "lab/live/sim_socket.hpp"

namespace ibshare::lab {

// Decides what becomes of one client's MADs: the agents answer performance and CC MADs, and the rest go on to
// ibsim, whose SMP replies are mirrored into the engine.
class Interposer {
 public:
  struct Delivery {
    SimMad message;
    bool to_ibsim = false;  // else to the client
    TimePoint at{};
  };

  // `home` is the port where the client is attached.
  Interposer(const Engine& engine, Agents& agents, PortId home)
      : engine_(engine), agents_(agents), home_(home) {}

  Delivery from_client(const SimMad& message, TimePoint now);
  Delivery from_ibsim(SimMad message, TimePoint now);
  // A request to another manager that has waited too long, handed back as the kernel would.
  std::optional<SimMad> take_overdue(TimePoint now);

 private:
  struct Pending {
    PortId target{};
    Mad request{};
  };

  [[nodiscard]] std::optional<PortId> target_of(const SimMad& message) const;
  [[nodiscard]] bool reachable(Lid lid, PortId target) const;

  const Engine& engine_;
  Agents& agents_;
  PortId home_;
  std::unordered_map<std::uint64_t, Pending> pending_;  // SMPs at ibsim, which answers every one
  std::unordered_map<std::uint64_t, Delivery> polls_;   // SMInfo requests, and what to deliver if none comes
};

}  // namespace ibshare::lab
