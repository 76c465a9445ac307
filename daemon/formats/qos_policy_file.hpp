#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "fabric/settings.hpp"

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

// The enhanced_qos_policy_file of NVIDIA's subnet manager, from limits in Mb/s by port GUID. All that is not
// listed is unlimited.
std::string format_enhanced_qos(const std::map<Guid, RateLimits>& ports);

}  // namespace ibshare::formats
