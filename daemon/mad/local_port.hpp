#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "fabric/ids.hpp"

struct ibv_context;

namespace ibshare::mad {

// Which local port to use. What is left empty or 0 matches any, and an active port is preferred.
struct PortChoice {
  std::string device;  // "mlx5_0"
  int number = 0;
  Guid guid{};
};

struct LocalPort {
  std::string device;
  int number = 0;
  Guid guid{};
  Lid lid{};
  Lid manager_lid{};  // the master subnet manager's
  bool active = false;
  int pkey_index = 0;      // of the default partition
  bool sends_smps = true;  // a virtual function does not
  // Where SMPs go. A multi-plane adapter has a device of its own for them, with the same port GUID.
  std::string smi_device;
  int smi_number = 0;
};

// Asks libibverbs about each port, and libibumad where there is no verbs device, as on a switch's management
// port or under ibsim. Ethernet ports never match.
Result<LocalPort> find_local_port(const PortChoice& choice);

enum class PortEvent : std::uint8_t { up, down, address_changed, manager_changed, device_failed };

// A local port's asynchronous events, from libibverbs.
class PortWatch {
 public:
  // Null where the port has no verbs device: go on without.
  static std::unique_ptr<PortWatch> open(const LocalPort& port);
  ~PortWatch();
  PortWatch(const PortWatch&) = delete;
  PortWatch& operator=(const PortWatch&) = delete;

  // Never blocks.
  std::vector<PortEvent> read();

 private:
  PortWatch(ibv_context* context, int number) : context_(context), number_(number) {}

  ibv_context* context_;
  int number_;
};

}  // namespace ibshare::mad
