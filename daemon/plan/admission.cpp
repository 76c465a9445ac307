#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "plan/plan.hpp"
#include "plan/tenant_tree.hpp"
#include "tables/table_layout.hpp"

namespace ibshare::plan {
namespace {

Error refuse_guarantees(const Plan& plan, const policy::Policy& policy, const Fabric& fabric) {
  constexpr int named = 4;
  const Overbooking& worst = plan.overbooked.front();
  std::vector<Claim> claims = plan.links[worst.port]->claims;
  std::erase_if(claims, [&](const Claim& claim) {
    return claim.guarantee <= 0 || policy.tenants[claim.tenant].parent;
  });
  std::ranges::stable_sort(claims, std::greater{}, &Claim::guarantee);
  std::string holders;
  for (std::size_t i = 0; i < claims.size() && i < named; ++i) {
    holders += fmt::format("{}{} {:.4g}", i > 0 ? ", " : "", policy.tenants[claims[i].tenant].name,
                           claims[i].guarantee * worst.promised / worst.capacity);
  }
  if (claims.size() > named) holders += ", ...";
  const std::size_t others = plan.overbooked.size() - 1;
  const Gbps excess = worst.promised - worst.capacity;
  return {{policy.file, policy.tenants[claims.front().tenant].line},
          fmt::format("guarantees total {:.4g}% on {} ({} of {:.4g} Gb/s){}",
                      100 * worst.promised / worst.capacity, fabric.name(worst.port), holders, worst.capacity,
                      others > 0 ? fmt::format(", the worst of {} links", others + 1) : ""),
          fmt::format("lower them by {:.4g} points ({:.4g} Gb/s)", 100 * excess / worst.capacity, excess)};
}

// With full-size packets in every other lane.
double longest_wait_s(const VlArbTable& table, Vl vl, Gbps line) {
  tables::layout::Round round;
  for (const VlArbEntry& entry : table)
    round.push_back({raw(entry.vl), tables::layout::divide_up(entry.weight, 64)});
  return tables::layout::longest_gap(round, raw(vl)) / packets_per_second(line, full_packet_bytes);
}

Result<> admit_waits(const Plan& plan, const policy::Policy& policy, const Fabric& fabric) {
  struct Miss {
    PortId port = no_port;
    TenantId tenant{};
    double wait_s = 0;
  } worst;
  std::unordered_set<const LinkPlan*> seen;
  for (const PortId port : plan.links.ids()) {
    const LinkPlan* link = plan.links[port].get();
    if (link == nullptr || !seen.insert(link).second) continue;
    for (const Claim& claim : link->claims) {
      const policy::Tenant& tenant = policy.tenants[claim.tenant];
      if (tenant.max_wait && !claim.own_lane) {
        return fail(
            {policy.file, tenant.line},
            fmt::format("tenant {} must share a lane on {}, where its wait has no bound", tenant.name,
                        fabric.name(port)),
            "remove max_wait from some tenants, or pin this one to an SL of its own if it shares one");
      }
      const auto bound = wait_bound_of(policy, claim.tenant);
      if (!bound || !link->tables || !claim.sends) continue;
      const double wait_s = longest_wait_s(link->tables->low, claim.vl, fabric[port].link.gbps());
      if (wait_s > seconds(*bound) && wait_s > worst.wait_s) worst = {port, claim.tenant, wait_s};
    }
  }
  if (worst.port == no_port) return {};
  const policy::Tenant& tenant = policy.tenants[worst.tenant];
  return fail({policy.file, tenant.line},
              fmt::format("no arbitration table on {} keeps tenant {} within max_wait",
                          fabric.name(worst.port), tenant.name),
              fmt::format("the best possible is {:.2f} us, so raise it to that",
                          std::ceil(worst.wait_s * 1e8) / 100));
}

}  // namespace

Result<> admit(const Plan& plan, const policy::Policy& policy, const Fabric& fabric) {
  if (!plan.overbooked.empty()) return fail(refuse_guarantees(plan, policy, fabric));
  const auto bounded = [](const policy::Tenant& tenant) { return tenant.max_wait.has_value(); };
  return std::ranges::any_of(policy.tenants, bounded) ? admit_waits(plan, policy, fabric) : Result<>();
}

}  // namespace ibshare::plan
