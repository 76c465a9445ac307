#pragma once

#include <functional>

#include "fabric/finding.hpp"
#include "insight/names.hpp"

namespace ibshare::insight {

// What a page shows besides the status.
struct Page {
  std::string state;                // the daemon's, or a word for a plan made from files
  std::optional<double> unix_time;  // empty for such a plan
  Findings findings;
  std::function<std::vector<RateSample>(TenantId)> history;  // oldest first; may be unset
};

// One HTML file that has no script and loads nothing.
std::string render_page(const Status& status, const Page& page);

}  // namespace ibshare::insight
