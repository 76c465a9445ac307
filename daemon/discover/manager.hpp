#pragma once

#include <cstdint>
#include <optional>

#include "fabric/topology.hpp"
#include "mad/engine.hpp"

namespace ibshare::discover {

struct Manager {
  Guid guid{};
  Lid lid{};
  std::uint8_t priority = 0;
  bool master = false;
  bool local = false;  // on the node that this program runs on
  Sl sl{};             // on which ports are told to reach it
  bool operator==(const Manager&) const = default;
};

struct ManagerAnswer {
  Manager manager;
  std::uint32_t activity = 0;  // counts up for as long as one manager runs
};

// The subnet manager that the local port obeys, if it answers. Two MADs.
std::optional<ManagerAnswer> ask_manager(mad::Engine& engine, const Fabric& fabric, PortId local);

// no_port if the fabric lacks it.
PortId find_port_by_guid(const Fabric& fabric, Guid guid);

}  // namespace ibshare::discover
