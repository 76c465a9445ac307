#include "estimate/traffic.hpp"

#include <algorithm>
#include <numeric>

#include "estimate/destinations.hpp"
#include "estimate/fit.hpp"

namespace ibshare::estimate {
namespace {

// Divides what each host port sends among its tenants.
class FlowFinder {
 public:
  FlowFinder(const Deployment& model, const Readings& readings, const Sightings& sightings)
      : model_(model), readings_(readings), sightings_(sightings) {}

  std::vector<Flow> run() && {
    for (const PortId port : model_.members.tenants.ids()) {
      if (!model_.members.tenants[port].empty() && readings_.xmit(port).value_or(0) >= idle_gbps)
        add_flows_of(port);
    }
    return std::move(flows_);
  }

 private:
  void add_flows_of(PortId port) {
    const std::vector<TenantId>& tenants = model_.members.tenants[port];
    const Gbps total = *readings_.xmit(port);
    const auto* by_sl = readings_.by_sl(port);
    SlSet sls;
    if (by_sl != nullptr) {
      for (std::size_t sl = 0; sl < sl_count; ++sl) sls[sl] = (*by_sl)[sl] > std::max(idle_gbps, total / 100);
    } else if (const auto* seen = sightings_.of(port)) {
      sls = seen->sls;
    }
    if (tenants.size() == 1) {
      flows_.push_back({port, tenants.front(), total, sls});
      return;
    }

    // The SL tells a shared port's tenants apart. Failing that, what each tenant's other ports receive does.
    std::vector<double> parts;
    const auto sl_of = [&](TenantId tenant) { return raw(model_.plan.tenants[tenant].sl); };
    const auto sum = [&] { return std::accumulate(parts.begin(), parts.end(), 0.0); };
    if (by_sl != nullptr) {
      for (const TenantId tenant : tenants) parts.push_back((*by_sl)[sl_of(tenant)]);
    }
    if (sum() < 0.9 * total) {
      parts.clear();
      for (const TenantId tenant : tenants) parts.push_back(received_by_own_ports(tenant) + idle_gbps / 1000);
    }
    const double whole = sum();
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      const Gbps rate = total * parts[i] / whole;
      if (rate >= idle_gbps) flows_.push_back({port, tenants[i], rate, sls & SlSet().set(sl_of(tenants[i]))});
    }
  }

  Gbps received_by_own_ports(TenantId tenant) {
    const auto [entry, fresh] = received_.try_emplace(tenant, 0);
    if (!fresh) return entry->second;
    for (const PortId port : model_.members.ports[tenant]) {
      if (model_.members.tenants[port].size() == 1) entry->second += readings_.rcv(port);
    }
    return entry->second;
  }

  const Deployment& model_;
  const Readings& readings_;
  const Sightings& sightings_;
  std::map<TenantId, Gbps> received_;
  std::vector<Flow> flows_;
};

}  // namespace

std::vector<Flow> estimate_flows(const Deployment& model, const Readings& readings,
                                 const Sightings& sightings, std::vector<Flow> earlier) {
  std::erase_if(earlier, [&](const Flow& flow) { return !readings.restless(flow.port); });
  std::vector<Flow> flows = FlowFinder(model, readings, sightings).run();
  guess_destinations(model, readings, sightings, flows);
  fit_to_counters(model, readings, flows);

  const std::ptrdiff_t sending = std::ssize(flows);
  for (Flow& flow : earlier) {
    if (std::ranges::binary_search(flows.begin(), flows.begin() + sending, flow.key(), {}, &Flow::key))
      continue;
    flows.emplace_back(std::move(flow)).gbps = 0;
  }
  std::ranges::inplace_merge(flows, flows.begin() + sending, {}, &Flow::key);
  return flows;
}

void carry_flows(const Renumbering& ids, std::vector<Flow>& flows) {
  for (Flow& flow : flows) {
    const std::vector<TenantId>& tenants = ids.after.members.tenants[flow.port];
    const auto kept = std::ranges::find(tenants, ids(flow.tenant));
    if (kept == tenants.end()) flow.sls.reset();
    flow.tenant = kept != tenants.end() ? *kept : tenants.front();
  }
  if (!std::ranges::is_sorted(flows, {}, &Flow::key)) std::ranges::sort(flows, {}, &Flow::key);
  flows.erase(std::ranges::unique(flows, {}, &Flow::key).begin(), flows.end());
}

}  // namespace ibshare::estimate
