#include "estimate/traffic.hpp"

#include <algorithm>

#include "estimate/destinations.hpp"
#include "estimate/fit.hpp"

namespace ibshare::estimate {

std::vector<Flow> estimate_flows(const Deployment& model, const Readings& readings,
                                 const Sightings& sightings, std::vector<Flow> flows,
                                 std::vector<Flow> earlier) {
  std::erase_if(earlier, [&](const Flow& flow) { return !readings.restless(flow.port); });

  guess_destinations(model, readings, sightings, flows);
  fit_to_counters(model, readings, flows);

  const std::ptrdiff_t sending = std::ssize(flows);
  for (Flow& flow : earlier) {
    if (std::ranges::binary_search(flows.begin(), flows.begin() + sending, flow.key(), {}, &Flow::key))
      continue;
    flow.doubt.reset();
    flows.emplace_back(std::move(flow)).gbps = 0;
  }
  std::ranges::inplace_merge(flows, flows.begin() + sending, {}, &Flow::key);
  return flows;
}

void carry_flows(const Renumbering& ids, std::vector<Flow>& flows) {
  for (Flow& flow : flows) {
    const std::vector<TenantId>& tenants = ids.after.members.tenants[flow.port];
    flow.served = std::ranges::count(ids.after.members.services[flow.port], ids(flow.tenant)) > 0;
    if (flow.served) {
      flow.tenant = *ids(flow.tenant);
      continue;
    }
    const auto kept = std::ranges::find(tenants, ids(flow.tenant));
    if (kept == tenants.end()) flow.sls.reset();
    flow.tenant = kept != tenants.end() ? *kept : tenants.front();
  }
  if (!std::ranges::is_sorted(flows, {}, &Flow::key)) std::ranges::sort(flows, {}, &Flow::key);
  flows.erase(std::ranges::unique(flows, {}, &Flow::key).begin(), flows.end());
}

}  // namespace ibshare::estimate
