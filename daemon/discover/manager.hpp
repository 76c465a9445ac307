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
std::optional<ManagerAnswer> ask_manager(mad::Engine& engine, const Fabric& fabric, PortId local,
                                         Duration patience = Duration::max());

enum class Activity : std::uint8_t {
  quiet,
  silent,     // no master answers; the tables stay until one does
  sweeping,   // it may be writing its own tables
  restarted,  // the same, in the first sweep of a new process or another master
};

// Tells from one SMInfo a period what the manager is doing. OpenSM's activity count, and so NVIDIA's, is that
// of the SMPs that it has sent.
class ManagerWatch {
 public:
  Activity hear(const std::optional<ManagerAnswer>& answer, std::size_t switches);
  // It has sent more than its answers since the call before.
  [[nodiscard]] bool stirred() const { return burst_ > 0 || activity_ == Activity::restarted; }

 private:
  std::optional<ManagerAnswer> last_;  // as master
  Activity activity_ = Activity::quiet;
  std::uint64_t burst_ = 0;  // SMPs since it was last idle
  int misses_ = 0;
  bool deposed_ = false;
};

// no_port if the fabric lacks it.
PortId find_port_by_guid(const Fabric& fabric, Guid guid);

}  // namespace ibshare::discover
