#include "control/reporter.hpp"

#include <algorithm>
#include <set>

#include "plan/tenant_tree.hpp"

namespace ibshare::control {
namespace {

constexpr int reporter_patience = 5;  // periods

SenderReport describe_sender(const Flow& flow, const plan::Grant& grant, bool contended, bool wants_more) {
  SenderReport out{flow.port, flow.tenant, flow.gbps, std::nullopt, wants_more};
  if (contended) out.target = grant.rate;
  out.range = flow.range();
  out.served = flow.served;
  if (flow.destinations.size() > 1) {
    Gbps placed = 0;
    for (const Flow::Destination& destination : flow.destinations) placed += destination.gbps;
    out.parts.reserve(flow.destinations.size());
    for (const Flow::Destination& destination : flow.destinations)
      out.parts.push_back(static_cast<float>(destination.gbps / std::max(placed, 1e-9)));
  }
  out.destinations.reserve(flow.destinations.size());
  for (const Flow::Destination& destination : flow.destinations) out.destinations.push_back(destination.port);
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    if (flow.sls[sl]) out.sls.push_back(static_cast<Sl>(sl));
  }
  return out;
}

using FlowsByPort = std::map<PortId, std::vector<std::size_t>>;

// Only of the ports that wait on the way to a root: every other hop costs a look at one bit, or nothing.
FlowsByPort flows_on_branches(const Readings& readings, const Contention& contention, std::size_t ports) {
  FlowsByPort out;
  ByPort<bool> branch;
  for (const std::vector<Contention::User>& users : contention.users) {
    for (const Contention::User user : users) {
      for (const Flow::Hop& hop : contention.flows[user.flow].hops) {
        if (!readings.waiting(hop.port).value_or(false)) continue;
        branch.resize(ports);
        branch[hop.port] = true;
      }
    }
  }
  for (std::size_t index = 0; !branch.empty() && index < contention.flows.size(); ++index) {
    for (const Flow::Hop& hop : contention.flows[index].hops) {
      if (branch[hop.port]) out[hop.port].push_back(index);
    }
  }
  return out;
}

void describe_tree(RootReport& out, const Contention& contention, std::size_t root,
                   const FlowsByPort& waiting) {
  std::set<PortId> branches;
  std::set<std::size_t> causes;
  for (const Contention::User user : contention.users[root]) {
    causes.insert(user.flow);
    for (const PortId port : contention.hops_before(user)) {
      if (waiting.contains(port)) branches.insert(port);
    }
  }
  std::set<TenantId> victims;
  for (const PortId branch : branches) {
    for (const std::size_t flow : waiting.at(branch)) {
      if (!causes.contains(flow)) victims.insert(contention.flows[flow].tenant);
    }
  }
  out.branches.assign(branches.begin(), branches.end());
  out.victims.assign(victims.begin(), victims.end());
}

bool alone_on_its_port(std::span<const Flow> flows, std::size_t index) {
  return (index == 0 || flows[index - 1].port != flows[index].port) &&
         (index + 1 == flows.size() || flows[index + 1].port != flows[index].port);
}

// By tenant: the most that its doubtful flows can add up to.
ByTenant<Gbps> most_in_doubt(const ByTenant<Range>& totals, std::span<const Flow> flows) {
  ByTenant<Gbps> most;
  for (const Range total : totals) most.push_back(total.most);
  for (const Flow& flow : flows) most[flow.tenant] -= flow.doubt ? 0 : flow.gbps;
  return most;
}

// Together they get no more than the `load` that the link carried.
std::vector<TenantOnLink> tenants_on(const Deployment& model, const Contention& contention, std::size_t root,
                                     const ByTenant<Gbps>& doubtful, Gbps load) {
  std::map<TenantId, TenantOnLink> tenants;
  std::map<TenantId, std::pair<Range, Range>> innermost;  // its sure flows, and the others
  Gbps estimated = 0;
  for (const Contention::User user : contention.users[root]) {
    const Flow& flow = contention.flows[user.flow];
    const plan::Grant& grant = contention.grants[user.flow];
    estimated += contention.fraction(user) * flow.gbps;
    auto& [sure, unsure] = innermost[flow.tenant];
    (flow.doubt ? unsure : sure) += flow.range() * contention.fraction(user);
    for_lineage(model.policy, flow.tenant, [&](TenantId tenant) {
      TenantOnLink& entry = tenants[tenant];
      entry.tenant = tenant;
      entry.guarantee = guarantee_at(model, contention.roots[root], tenant);
      entry.gbps += contention.fraction(user) * flow.gbps;
      entry.target += contention.fraction(user) * grant.rate;
      entry.wants_more |= grant.bottleneck == root;
      entry.surely_wants_more |= grant.bottleneck == root && alone_on_its_port(contention.flows, user.flow);
    });
  }
  Gbps most = 0;
  for (const auto& [own, flows] : innermost) {
    Range range = flows.second.within({0, doubtful[own]});
    range += flows.first;
    most += range.most;
    for_lineage(model.policy, own, [&](TenantId tenant) { tenants[tenant].range += range; });
  }
  // A little too much is skew between readings. More is traffic that went another way, and may be anyone's.
  const double scale = estimated > load ? load / estimated : 1;
  const Gbps excess = scale < 0.95 ? estimated - load : 0;
  std::vector<TenantOnLink> out;
  out.reserve(tenants.size());
  for (auto& [tenant, entry] : tenants) {
    Range range = entry.range.within({estimated - (most - entry.range.most), estimated});
    range = excess > 0 ? Range{range.least - excess, range.most} : range * scale;
    entry.range = Range{0, load}.within(range);
    entry.gbps = std::clamp(entry.gbps * scale, entry.range.least, entry.range.most);
    out.push_back(entry);
  }
  return out;
}

// What a tenant sends beyond all that its ports receive, or its own ports receive beyond all that could be
// sent to them. Empty unless that is plainly a large part of its traffic.
std::optional<Gbps> outside_traffic(const Deployment& model, const Readings& readings, TenantId tenant,
                                    Range sent) {
  const policy::Membership& members = model.members;
  const TenantId family = plan::outermost(model.policy, tenant);
  Gbps all_receive = 0;
  Gbps all_send = 0;
  std::vector<const std::vector<PortId>*> reach{&members.ports[family]};
  for_lineage(model.policy, tenant, [&](TenantId id) { reach.push_back(&members.served[id]); });
  for (const std::vector<PortId>* ports : reach) {
    for (const PortId port : *ports) {
      all_receive += readings.rcv_range(port).most;
      all_send += readings.xmit(port).value_or(model.subnet.fabric[port].link.gbps());
    }
  }
  Gbps received = 0;
  for (const PortId port : members.ports[tenant]) {
    if (members.tenants[port].size() == 1 && members.tenants[port][0] == tenant &&
        members.services[port].empty())
      received += readings.rcv_range(port).least;
  }
  const Gbps outside = std::max(sent.least - all_receive, received - all_send);
  return outside > std::max({0.5, sent.least / 4, received / 4}) ? std::optional(outside) : std::nullopt;
}

}  // namespace

Report Reporter::describe(const Deployment& model, const Readings& readings, const Contention& contention,
                          std::span<SenderMemory* const> memories, const ByTenant<Range>& totals,
                          const ByPort<Gbps>& loads) {
  Report report{.stuck_ports{readings.stuck().begin(), readings.stuck().end()},
                .silent_ports{readings.silent().begin(), readings.silent().end()}};
  for (const TenantId tenant : totals.ids()) {
    const std::vector<PortId>& ports = model.members.ports[tenant];
    const bool read = ports.empty() || std::ranges::any_of(ports, [&](PortId port) {
                        return readings.xmit(port).has_value();
                      });
    const Range range = totals[tenant];
    report.tenants.push_back(read ? TenantReport{range, range.figure()} : TenantReport{});
  }
  ByTenant<bool> sl_seen(totals.size());
  report.senders.reserve(contention.flows.size());
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    const Flow& flow = contention.flows[index];
    const SenderReport& sender = report.senders.emplace_back(
        describe_sender(flow, contention.grants[index], !contention.senders[index].uses.empty(),
                        memories[index]->wants_more));
    if (flow.sls.any()) sl_seen[flow.tenant] = true;
    report.tenants[flow.tenant].sl_unseen = !sl_seen[flow.tenant];
    for (const Sl sl : sender.sls) {
      if (sl != model.plan.tenants[flow.tenant].sl) report.tenants[flow.tenant].wrong_sl = sl;
    }
  }
  const ByTenant<Gbps> doubtful = most_in_doubt(totals, contention.flows);
  const FlowsByPort waiting = flows_on_branches(readings, contention, loads.size());
  for (std::size_t root = 0; root < contention.roots.size(); ++root) {
    const Root& link = contention.roots[root];
    if (!contention.binding[root]) continue;
    const std::span<const PortId> ports = ports_of(model, link.port);
    Gbps load = 0;
    for (const PortId port : ports) load += std::min(loads[port], model.subnet.fabric[port].link.gbps());
    RootReport bundle{.slow_receiver = link.slow_receiver,
                      .tenants = tenants_on(model, contention, root, doubtful, load),
                      .bursty = link.bursty};
    describe_tree(bundle, contention, root, waiting);
    for (TenantOnLink& tenant : bundle.tenants) {
      for (Gbps* rate :
           {&tenant.gbps, &tenant.target, &tenant.guarantee, &tenant.range.least, &tenant.range.most})
        *rate /= static_cast<double>(ports.size());
    }
    for (const PortId port : ports) {
      std::tie(bundle.port, bundle.gbps) = std::pair(port, loads[port]);
      report.roots.push_back(bundle);
    }
  }
  std::ranges::sort(report.roots, {}, &RootReport::port);
  report.loads.reserve(std::ranges::count_if(loads, [](Gbps load) { return load >= idle_gbps; }));
  for (const PortId port : loads.ids()) {
    if (loads[port] >= idle_gbps)
      report.loads.push_back({port, loads[port], readings.waiting(port).value_or(false)});
  }
  find_broken_guarantees(report, contention.replanned);
  find_outside_traffic(model, readings, report, contention.replanned);
  return report;
}

void Reporter::find_outside_traffic(const Deployment& model, const Readings& readings, Report& report,
                                    bool replanned) {
  std::map<TenantId, int> periods_outside;
  for (const TenantId id : report.tenants.ids()) {
    TenantReport& tenant = report.tenants[id];
    if (!model.policy.tenants[id].guaranteed() || id == policy::default_tenant || !tenant.range) continue;
    // Jobs are too many to add up their parent's ports for each.
    if (model.policy.tenants[id].parent && model.policy.tenants[id].line == 0) continue;
    const std::optional<Gbps> outside = outside_traffic(model, readings, id, *tenant.range);
    if (!outside) continue;
    const int periods = periods_outside[id] = periods_outside_[id] + (replanned ? 0 : 1);
    if (periods >= reporter_patience) tenant.outside = outside;
  }
  periods_outside_ = std::move(periods_outside);
}

void Reporter::find_broken_guarantees(Report& report, bool replanned) {
  std::map<std::pair<PortId, TenantId>, int> periods_short;
  for (const RootReport& root : report.roots) {
    for (const TenantOnLink& tenant : root.tenants) {
      if (root.bursty || !tenant.surely_wants_more || tenant.range.most >= 0.95 * tenant.guarantee) continue;
      const std::pair key{root.port, tenant.tenant};
      const int periods = periods_short[key] = periods_short_[key] + (replanned ? 0 : 1);
      if (periods >= reporter_patience) report.tenants[tenant.tenant].guarantee_broken_at = root.port;
    }
  }
  periods_short_ = std::move(periods_short);
}

}  // namespace ibshare::control
