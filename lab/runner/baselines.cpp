#include "lab/runner/baselines.hpp"

#include "intent/compose.hpp"
#include "plan/link_plan.hpp"

namespace ibshare::lab {
namespace {

// The default tenant is on every link. Reserving for it when it never sends would handicap the baseline.
Gbps reserved_share(const Deployment& model, PortId port, TenantId tenant, bool default_sends) {
  const plan::LinkPlan& link = *model.plan.links[port];
  plan::TenantTree tree(model.policy,
                        [&](TenantId id) { return link.find(id) ? link.find(id)->guarantee : 0; });
  for (const plan::Claim& claim : link.claims) {
    if (claim.sends && (default_sends || claim.tenant != policy::default_tenant)) tree.own(claim.tenant);
  }
  const plan::ShareTree::Index own = tree.own(tenant);
  tree.shares.divide(model.subnet.fabric[port].link.gbps());
  const bool source = !model.subnet.fabric.node_of(port).is_switch();
  return std::min(tree.shares[own].share, source ? plan::cap_of(model.policy, tenant) : plan::unlimited);
}

// As OpenSM does on a port with fewer lanes or entries than its options name.
LaneTables fitted(LaneTables tables, const PortCapabilities& port) {
  const auto wrap = [&](Vl& vl) { vl = static_cast<Vl>(raw(vl) % port.lanes); };
  tables.low.resize(std::min<std::size_t>(tables.low.size(), port.low_entries));
  for (VlArbEntry& entry : tables.low) wrap(entry.vl);
  std::ranges::for_each(tables.sl2vl, wrap);
  return tables;
}

}  // namespace

void Reservation::add(const FlowGroup& group) {
  for (const Flow& flow : scenario_.expand(group, scenario_.unmanaged_sl(group)))
    flows_.push_back({flow, engine_.add_flow(flow), group.tenant});
}

void Reservation::reserve(const Deployment& model) {
  const Fabric& fabric = model.subnet.fabric;
  const bool default_sends = std::ranges::count(scenario_.flows, "default", &FlowGroup::tenant) > 0;
  std::map<std::pair<PortId, TenantId>, std::size_t> share_index;
  shares_.clear();
  for (Paced& paced : flows_) {
    const Flow& flow = paced.flow;
    const TenantId tenant = intent::find_tenant(model.policy, paced.tenant).value_or(policy::default_tenant);
    paced.sender = {.demand = flow.rate > 0 ? flow.rate : fabric[flow.from].link.gbps()};
    for (const PortId port : trace(fabric, model.subnet.routes, flow.from, fabric[flow.to].lid)) {
      const auto [entry, fresh] = share_index.try_emplace({port, tenant}, shares_.size());
      if (fresh)
        shares_.push_back({reserved_share(model, port, tenant, default_sends), [](TenantId) { return 0.0; }});
      paced.sender.uses.push_back({entry->second});
    }
  }
}

Picos Reservation::pace() {
  const Picos now = engine_.now();
  Picos next = never;
  std::vector<plan::Sender> senders;
  std::vector<FlowHandle> handles;
  for (const Paced& paced : flows_) {
    const Picos on_at = paced.flow.next_on(now);
    next = std::min(next, on_at > now ? on_at : paced.flow.next_off(now));
    if (on_at > now) continue;
    senders.push_back(paced.sender);
    handles.push_back(paced.handle);
  }
  const std::vector<plan::Grant> grants = plan::allocate(policy::Policy{}, shares_, senders);
  for (std::size_t i = 0; i < grants.size(); ++i)
    engine_.set_rate(handles[i], std::max(grants[i].rate, 1e-6));
  return next;
}

Settings fabric_wide_settings(const Deployment& model) {
  const Subnet& subnet = model.subnet;
  // An imaginary link of 1 Gb/s that every tenant crosses, with the most that it is promised anywhere.
  plan::LinkSituation everywhere{.capacity = 1};
  std::map<TenantId, double> floors;
  ByTenant<bool> sends(model.policy.tenants.size());
  for (const PortId port : subnet.fabric.ports().ids()) {
    if (!model.plan.links[port]) continue;
    if (subnet.offer(port).lanes > everywhere.port.lanes) everywhere.port = subnet.offer(port);
    const bool trunk_or_sink = subnet.fabric.node_of(port).is_switch();
    for (const plan::Claim& claim : model.plan.links[port]->claims) {
      const double floor = trunk_or_sink ? claim.guarantee / subnet.fabric[port].link.gbps() : 0;
      floors[claim.tenant] = std::max(floors[claim.tenant], floor);
      if (claim.sends) sends[claim.tenant] = true;
    }
  }
  for (const auto& [tenant, floor] : floors) everywhere.crossings.push_back({tenant, floor});
  ByTenant<Sl> sls;
  for (const plan::TenantPlan& tenant : model.plan.tenants) sls.push_back(tenant.sl);
  const auto tables = plan::plan_link(everywhere, model.policy, sls, sends).tables;

  Settings settings;
  settings.lanes.resize(subnet.fabric.ports().size());
  for (const PortId port : subnet.fabric.ports().ids()) {
    if (!tables || !subnet.fabric[port].linked() || !subnet.offer(port).has_lanes()) continue;
    settings.lanes[port] = std::make_shared<const LaneTables>(fitted(*tables, subnet.offer(port)));
  }
  return settings;
}

}  // namespace ibshare::lab
