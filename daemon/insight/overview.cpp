#include "insight/overview.hpp"

#include <algorithm>
#include <map>

namespace ibshare::insight {
namespace {

Condition condition_of(const control::TenantReport& measured, const TenantGlance& glance) {
  if (!measured.range) return Condition::unknown;
  if (measured.guarantee_broken_at) return Condition::under_guarantee;
  if (measured.wrong_sl) return Condition::wrong_sl;
  if (glance.victim) return Condition::victim;
  if (glance.bottleneck != no_port) return Condition::contended;
  if (measured.gbps == 0) return Condition::idle;
  return measured.range->least > 0 ? Condition::sending : Condition::unknown;
}

}  // namespace

std::vector<TenantGlance> glance_at_tenants(const Status& status, std::span<const Tree> trees) {
  ByTenant<TenantGlance> glances;
  for (const TenantId tenant : status.deployment->policy.tenants.ids()) {
    glances.push_back(
        {.tenant = tenant, .bottleneck = status.measured(tenant).guarantee_broken_at.value_or(no_port)});
  }
  for (const Tree& tree : trees) {
    for (const TenantId victim : tree.victims) glances[victim].victim = true;
    for (const control::TenantOnLink& share : tree.root->tenants) {
      PortId& bottleneck = glances[share.tenant].bottleneck;
      if (share.wants_more && bottleneck == no_port) bottleneck = tree.root->port;
    }
  }
  for (TenantGlance& glance : glances)
    glance.condition = condition_of(status.measured(glance.tenant), glance);
  std::ranges::stable_sort(glances, std::greater{}, [&](const TenantGlance& glance) {
    return std::tuple(std::max(glance.condition, Condition::contended),
                      status.measured(glance.tenant).range.value_or(estimate::Range()).middle(),
                      glance.tenant != policy::default_tenant);
  });
  return {glances.begin(), glances.end()};
}

std::vector<LinkGlance> hottest_links(const Status& status, std::span<const Tree> trees, std::size_t count) {
  if (status.report == nullptr) return {};
  std::map<PortId, const Tree*> roots;
  for (const Tree& tree : trees) roots[tree.root->port] = &tree;
  std::vector<LinkGlance> links;
  for (const control::LinkLoad& load : status.report->loads) {
    if (!status.fabric()[load.port].linked()) continue;
    const auto root = roots.find(load.port);
    const Gbps gbps = status.at_most_full(load.port, load.gbps);
    links.push_back({load.port, gbps, gbps / status.capacity(load.port), load.waiting,
                     root == roots.end() ? nullptr : root->second});
  }
  count = std::min(count, links.size());
  std::ranges::partial_sort(links, links.begin() + count, {}, [&](const LinkGlance& link) {
    const std::size_t rank = link.tree != nullptr ? link.tree - trees.data() : trees.size();
    return std::tuple(rank, -link.utilization, link.port);
  });
  links.resize(count);
  return links;
}

}  // namespace ibshare::insight
