#include "fabric/ids.hpp"

#include <fmt/core.h>

namespace ibshare {

std::string to_string(Guid guid) { return fmt::format("{:#018x}", raw(guid)); }

}  // namespace ibshare
