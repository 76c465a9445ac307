#include "insight/trees.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ibshare::insight {
namespace {

RootKind kind_of(const Fabric& fabric, const control::RootReport& root) {
  if (root.slow_receiver) return RootKind::slow_receiver;
  if (!fabric.node_of(root.port).is_switch()) return RootKind::sender;
  return fabric.node_of(fabric[root.port].peer).is_switch() ? RootKind::trunk : RootKind::hot_spot;
}

std::vector<TenantId> causes_of(const Status& status, const control::RootReport& root) {
  std::set<std::optional<TenantId>> parents;
  for (const auto& each : root.tenants) parents.insert(status.deployment->policy.tenants[each.tenant].parent);
  std::vector<control::TenantOnLink> busiest = root.tenants;
  std::ranges::stable_sort(busiest, std::greater{}, &control::TenantOnLink::gbps);
  std::vector<TenantId> causes;
  for (const auto& each : busiest) {
    if (!parents.contains(each.tenant)) causes.push_back(each.tenant);
  }
  return causes;
}

// Credits are per lane, so a tenant in a lane of its own passes a blocked one.
bool may_be_blocked(const Status& status, const Tree& tree, TenantId tenant) {
  if (!status.writing) return true;
  const auto sl_of = [&](TenantId id) {
    return raw(status.measured(id).wrong_sl.value_or(status.deployment->plan.tenants[id].sl));
  };
  return std::ranges::any_of(tree.root->branches, [&](PortId branch) {
    const auto& tables = status.settings->lanes[branch];
    return !tables || std::ranges::any_of(tree.causes, [&](TenantId cause) {
      return tables->sl2vl[sl_of(cause)] == tables->sl2vl[sl_of(tenant)];
    });
  });
}

std::string victim_remedy(const Status& status, const Tree& tree) {
  if (!status.writing) return "let ibshared enforce the policy";
  const auto& link = status.deployment->plan.links[tree.root->port];
  if (link && link->cc_divides) {
    return "congestion control should clear the branches within seconds; if they stay, cap the senders with "
           "max_per_port";
  }
  const auto has_tables = [&](PortId branch) { return status.settings->lanes[branch] != nullptr; };
  if (std::ranges::none_of(tree.root->branches, has_tables))
    return "turn on more lanes (max_op_vls) or congestion control, or move one of the jobs";
  return "no congestion control acts here: give the victim a 'min', which puts it first in line for a lane "
         "of "
         "its own, or move one of the jobs";
}

}  // namespace

const control::TenantOnLink* Tree::share_of(TenantId tenant) const {
  const auto found = std::ranges::find(root->tenants, tenant, &control::TenantOnLink::tenant);
  return found == root->tenants.end() ? nullptr : &*found;
}

std::vector<Tree> find_trees(const Status& status) {
  std::vector<Tree> trees;
  for (const control::RootReport& root : status.roots()) {
    Tree& tree = trees.emplace_back(Tree{&root, kind_of(status.fabric(), root),
                                         status.at_most_full(root.port, root.gbps), causes_of(status, root)});
    for (const TenantId tenant : root.victims) {
      if (may_be_blocked(status, tree, tenant)) tree.victims.push_back(tenant);
    }
  }
  std::ranges::stable_sort(trees, std::greater{}, [](const Tree& tree) {
    return std::tuple(tree.victims.size(), tree.root->slow_receiver, tree.causes.size(),
                      tree.root->branches.size(), tree.root->gbps);
  });
  return trees;
}

Finding root_finding(const Status& status, const Tree& tree) {
  const Fabric& fabric = status.fabric();
  const PortId port = tree.root->port;
  const std::string load = fmt::format("{:.1f} of {:.4g} Gb/s", tree.gbps, status.capacity(port));
  const std::string causes = some_tenants(status, tree.causes);
  const std::string behind = node_name(fabric.node_of(fabric[port].peer));
  Finding out{Stage::congestion, Severity::note, "contended", "", "", tree.causes, {port}};
  if (tree.kind == RootKind::slow_receiver) {
    out.severity = Severity::warning;
    out.id = "slow-receiver";
    out.what = fmt::format("{} is a slow receiver: it takes {} while traffic of {} waits at {}", behind, load,
                           causes, fabric.name(port));
    out.remedy = "check that host's PCIe width and speed (lspci -vv), NUMA placement and memory load";
  } else if (tree.kind == RootKind::hot_spot) {
    out.id = "hot-spot";
    out.what =
        fmt::format("{} is a hot spot: {} carries {} from {}", behind, fabric.name(port), load, causes);
  } else {
    out.what = fmt::format("{} is full: {} from {}", link_name(fabric, port), load, causes);
  }
  return out;
}

Finding victim_finding(const Status& status, const Tree& tree) {
  const Fabric& fabric = status.fabric();
  return {Stage::congestion,
          Severity::warning,
          "victim",
          fmt::format("traffic of {} waits behind that of {}, although it does not cross {}",
                      some_tenants(status, tree.victims), some_tenants(status, tree.causes),
                      link_name(fabric, tree.root->port)),
          victim_remedy(status, tree),
          tree.victims,
          {tree.root->port}};
}

}  // namespace ibshare::insight
