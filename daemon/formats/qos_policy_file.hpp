#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fabric/ids.hpp"

namespace ibshare::formats {

// Path records between two of these ports get this SL.
struct QosGroup {
  std::string name;
  Sl sl{};
  std::vector<Guid> ports;  // not empty
  // A query that names one of these goes to this group, even if an earlier one also has both ports.
  std::vector<std::uint16_t> pkeys;
};

// OpenSM's qos-policy.conf. The first group that has both ports wins, and all other paths get SL 0.
std::string format_qos_policy(std::span<const QosGroup> groups);

}  // namespace ibshare::formats
