#include "control/reporter.hpp"

#include <algorithm>
#include <set>

namespace ibshare::control {
namespace {

// Calls `visit` for a tenant and each one around it.
template <class Visit>
void for_lineage(const policy::Policy& policy, TenantId innermost, Visit visit) {
  for (std::optional tenant = innermost; tenant; tenant = policy.tenants[*tenant].parent) visit(*tenant);
}

SenderReport describe_sender(const Flow& flow, const plan::Grant& grant, bool contended, bool wants_more) {
  SenderReport out{flow.port, flow.tenant, flow.gbps, std::nullopt, wants_more};
  if (contended) out.target = grant.rate;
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

std::vector<TenantOnLink> tenants_on(const Deployment& model, const Contention& contention,
                                     std::size_t root) {
  std::map<TenantId, TenantOnLink> tenants;
  for (const Contention::User user : contention.users[root]) {
    const plan::Grant& grant = contention.grants[user.flow];
    for_lineage(model.policy, contention.flows[user.flow].tenant, [&](TenantId tenant) {
      TenantOnLink& entry = tenants[tenant];
      entry.tenant = tenant;
      entry.guarantee = guarantee_at(model, contention.roots[root], tenant);
      entry.gbps += contention.fraction(user) * contention.flows[user.flow].gbps;
      entry.target += contention.fraction(user) * grant.rate;
      entry.wants_more |= grant.bottleneck == root;
    });
  }
  std::vector<TenantOnLink> out;
  out.reserve(tenants.size());
  for (const auto& entry : tenants) out.push_back(entry.second);
  return out;
}

}  // namespace

Report Reporter::describe(const Deployment& model, const Readings& readings, const Contention& contention,
                          std::span<SenderMemory* const> memories, const ByPort<Gbps>& loads) {
  Report report{.stuck_ports{readings.stuck().begin(), readings.stuck().end()},
                .silent_ports{readings.silent().begin(), readings.silent().end()}};
  for (const std::vector<PortId>& ports : model.members.ports) {
    const bool known = ports.empty() || std::ranges::any_of(ports, [&](PortId port) {
                         return readings.xmit(port).has_value();
                       });
    report.tenants.push_back({known ? std::optional(0.0) : std::nullopt});
  }
  report.senders.reserve(contention.flows.size());
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    const Flow& flow = contention.flows[index];
    const SenderReport& sender = report.senders.emplace_back(
        describe_sender(flow, contention.grants[index], !contention.senders[index].uses.empty(),
                        memories[index]->wants_more));
    for_lineage(model.policy, flow.tenant, [&](TenantId tenant) {
      report.tenants[tenant].gbps = report.tenants[tenant].gbps.value_or(0) + flow.gbps;
    });
    for (const Sl sl : sender.sls) {
      if (sl != model.plan.tenants[flow.tenant].sl) report.tenants[flow.tenant].wrong_sl = sl;
    }
  }
  const FlowsByPort waiting = flows_on_branches(readings, contention, loads.size());
  for (std::size_t root = 0; root < contention.roots.size(); ++root) {
    const Root& link = contention.roots[root];
    if (!contention.binding[root]) continue;
    RootReport bundle{.slow_receiver = link.slow_receiver,
                      .tenants = tenants_on(model, contention, root),
                      .bursty = link.bursty};
    describe_tree(bundle, contention, root, waiting);
    const std::span<const PortId> ports = ports_of(model, link.port);
    for (TenantOnLink& tenant : bundle.tenants) {
      for (Gbps* rate : {&tenant.gbps, &tenant.target, &tenant.guarantee})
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
  return report;
}

void Reporter::find_broken_guarantees(Report& report, bool replanned) {
  constexpr int patience = 5;  // periods
  std::map<std::pair<PortId, TenantId>, int> periods_short;
  for (const RootReport& root : report.roots) {
    for (const TenantOnLink& tenant : root.tenants) {
      if (root.bursty || !tenant.wants_more || tenant.gbps >= 0.95 * tenant.guarantee) continue;
      const std::pair key{root.port, tenant.tenant};
      const int periods = periods_short[key] = periods_short_[key] + (replanned ? 0 : 1);
      if (periods >= patience) report.tenants[tenant.tenant].guarantee_broken_at = root.port;
    }
  }
  periods_short_ = std::move(periods_short);
}

}  // namespace ibshare::control
