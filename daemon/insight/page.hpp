#pragma once

#include <functional>

#include "insight/finding.hpp"
#include "insight/scene.hpp"

namespace ibshare::insight {

struct RatePoint {
  double unix_time = 0;
  Gbps gbps = 0;
};

// What a page shows besides the scene.
struct Page {
  std::string state;                // the daemon's, or a word for a plan made from files
  std::optional<double> unix_time;  // empty for such a plan
  Findings findings;
  std::function<std::vector<RatePoint>(TenantId)> history;  // oldest first; may be unset
};

// One HTML file that has no script and loads nothing.
std::string render_page(const Scene& scene, const Page& page);

}  // namespace ibshare::insight
