#include "control/contention.hpp"

#include <algorithm>

namespace ibshare::control {
Contention::Contention(const Deployment& model, std::span<const Flow> all_flows, std::vector<Root> all_roots,
                       bool again)
    : flows(all_flows), roots(std::move(all_roots)), replanned(again), users(roots.size()) {
  // A sliver of a flow is mostly the estimate's own scatter, and must not hold the whole flow back.
  constexpr double least_fraction = 0.02;
  ByPort<bool> is_root(model.subnet.fabric.ports().size());
  for (const Root& root : roots) is_root[root.port] = true;
  senders.reserve(flows.size());
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const Flow& flow = flows[index];
    plan::Sender& sender = senders.emplace_back(plan::Sender{.tenant = flow.tenant});
    sender.demand = std::min(model.subnet.fabric[flow.port].link.gbps(), model.plan.tenants[flow.tenant].cap);
    for (const Flow::Hop& hop : flow.hops) {
      if (!is_root[hop.port] || hop.fraction < least_fraction) continue;
      const auto root = std::ranges::lower_bound(roots, hop.port, {}, &Root::port);
      const auto link = static_cast<std::size_t>(root - roots.begin());
      users[link].push_back({index, sender.uses.size()});
      sender.uses.push_back({link, hop.fraction});
    }
  }
}

void Contention::allocate(const Deployment& model, std::span<SenderMemory* const> memories) {
  for (std::size_t index = 0; index < senders.size(); ++index) {
    if (!memories[index]->wants_more)
      senders[index].demand = std::min(senders[index].demand, flows[index].gbps);
  }
  std::vector<plan::SharedLink> links;
  links.reserve(roots.size());
  for (const Root& root : roots) {
    links.push_back({root.capacity, [&](TenantId tenant) { return aim_at(model, root, tenant); }});
  }
  grants = plan::allocate(model.policy, links, senders);
  binding.assign(roots.size(), false);
  for (const plan::Grant& grant : grants) {
    if (grant.bottleneck) binding[*grant.bottleneck] = true;
  }
}

std::vector<PortId> Contention::hops_before(User user) const {
  const std::vector<Flow::Hop>& hops = flows[user.flow].hops;
  const PortId root = roots[senders[user.flow].uses[user.use].link].port;
  const int depth = std::ranges::find(hops, root, &Flow::Hop::port)->depth;
  std::vector<PortId> before;
  for (const Flow::Hop& hop : hops) {
    if (hop.depth < depth) before.push_back(hop.port);
  }
  return before;
}

Gbps guarantee_at(const Deployment& model, const Root& root, TenantId tenant) {
  const plan::Claim* claim = model.plan.links[root.port]->find(tenant);
  return claim == nullptr ? 0 : claim->guarantee * root.capacity / model.subnet.fabric[root.port].link.gbps();
}

Gbps aim_at(const Deployment& model, const Root& root, TenantId tenant) {
  const Gbps guarantee = guarantee_at(model, root, tenant);
  return guarantee > 0 ? guarantee * 1.02 + 0.005 * root.capacity : 0;
}

std::bitset<sl_count> lanes_of(const Deployment& model, const Flow& flow, PortId link) {
  std::bitset<sl_count> lanes;
  const auto& tables = model.plan.links[link]->tables;
  if (!tables) return lanes.set(0);
  const Port& input = model.subnet.fabric[model.subnet.fabric[flow.port].peer];
  const Sl2Vl map =
      input.node == model.subnet.fabric[link].node ? tables->map_from(input.number) : tables->sl2vl;
  if (flow.sls.none()) return lanes.set(raw(map[raw(model.plan.tenants[flow.tenant].sl)]));
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (flow.sls[sl]) lanes.set(raw(map[sl]));
  }
  return lanes;
}

}  // namespace ibshare::control
