#include "control/contention.hpp"

#include <algorithm>

namespace ibshare::control {
namespace {

// A `max` is divided like a link that all the tenant's traffic crosses, given what the real links let
// through. True if that holds some flow back.
bool divide_caps(const Deployment& model, Contention& contention) {
  std::vector<plan::SharedLink> caps;
  std::map<TenantId, std::size_t> cap_of;
  std::vector<plan::Sender> capped;
  std::vector<std::size_t> flows;
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    if (contention.flows[index].served) continue;
    plan::Sender sender{contention.flows[index].tenant, contention.grants[index].rate};
    for (std::optional id = sender.tenant; id; id = model.policy.tenants[*id].parent) {
      const std::optional<Gbps> max = model.policy.tenants[*id].max;
      if (!max) continue;
      const auto [entry, fresh] = cap_of.try_emplace(*id, caps.size());
      if (fresh) caps.push_back({*max, [](TenantId) { return 0.0; }});
      sender.uses.push_back({entry->second});
    }
    if (sender.uses.empty()) continue;
    capped.push_back(std::move(sender));
    flows.push_back(index);
  }
  const std::vector<plan::Grant> grants = plan::allocate(model.policy, caps, capped);
  std::vector<bool> reached(caps.size());
  for (const plan::Grant& grant : grants) {
    if (grant.bottleneck) reached[*grant.bottleneck] = true;
  }
  for (std::size_t i = 0; i < flows.size(); ++i) {
    Gbps& allowance = contention.allowances[flows[i]];
    allowance = std::min(allowance, std::ranges::min(grants[i].offers));
    // Were each light sender offered as much as a busy one, they could all take it at once.
    if (std::ranges::any_of(capped[i].uses, [&](plan::Sender::Use use) -> bool { return reached[use.link]; }))
      allowance = std::min(allowance,
                           std::max(model.plan.tenants[capped[i].tenant].resting_cap, 1.25 * grants[i].rate));
    contention.senders[flows[i]].demand = std::min(contention.senders[flows[i]].demand, allowance);
  }
  return std::ranges::count(reached, true) > 0;
}

}  // namespace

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
    // Caps bind a tenant's members only.
    allowances.push_back(flow.served ? plan::unlimited : model.plan.tenants[flow.tenant].cap);
    sender.demand = std::min(model.subnet.fabric[flow.port].link.gbps(), allowances.back());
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
  if (divide_caps(model, *this)) grants = plan::allocate(model.policy, links, senders);
  for (std::size_t index = 0; index < senders.size(); ++index) memories[index]->allowance = allowances[index];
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

std::bitset<sl_count> lanes_of(const Deployment& model, const Flow& flow, PortId link,
                               std::optional<Sl> unseen) {
  std::bitset<sl_count> lanes;
  const auto& tables = model.plan.links[link]->tables;
  if (!tables) return lanes.set(0);
  const Port& input = model.subnet.fabric[model.subnet.fabric[flow.port].peer];
  const Sl2Vl map =
      input.node == model.subnet.fabric[link].node ? tables->map_from(input.number) : tables->sl2vl;
  if (flow.sls.none()) return lanes.set(raw(map[raw(unseen.value_or(model.plan.tenants[flow.tenant].sl))]));
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (flow.sls[sl]) lanes.set(raw(map[sl]));
  }
  return lanes;
}

}  // namespace ibshare::control
