#pragma once

#include <string>
#include <vector>

#include "fabric/inventory.hpp"

namespace ibshare::cli {

// What a fabric's devices mean for one part of a policy.
struct Outlook {
  std::string topic;  // weights, guarantees, caps or monitoring
  std::string what;
  std::vector<std::string> improve;
};

std::vector<Outlook> outlook_of(const Inventory& inventory);

}  // namespace ibshare::cli
