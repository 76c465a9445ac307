#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "policy/members.hpp"

namespace ibshare::insight {

// What a tenant with these members would have, by host name:
// {"ports": [{"guid", "host", "adapter", "port", "cabled_to"}], "warnings"}
Result<Json> list_members(const policy::HostIndex& index, const std::vector<std::string>& members,
                          const std::vector<std::string>& exclude);

}  // namespace ibshare::insight
