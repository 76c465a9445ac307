#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "plan/deployment.hpp"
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

// The reader has compared the rates. This is for the guarantees that depend on the links and the members.
Result<> admit_max(const Deployment& next, TenantId id) {
  const policy::Tenant& tenant = next.policy.tenants[id];
  const Gbps max = tenant.max.value_or(unlimited) * (1 + 1e-9);
  const auto refuse = [&](const std::string& guarantee, Gbps rate) {
    return fail({next.policy.file, tenant.line},
                fmt::format("tenant {} has a max of {:g} Gb/s, but its {} is {:.4g} Gb/s", tenant.name,
                            *tenant.max, guarantee, rate),
                "raise the cap or lower the guarantee");
  };
  const std::size_t ports = next.members.ports[id].size();
  if (const Gbps sum = tenant.min_per_port * static_cast<double>(ports); sum > max)
    return refuse(fmt::format("min_per_port on {} ports", ports), sum);
  if (!tenant.max || tenant.min_share == 0) return {};
  for (const PortId port : next.plan.links.ids()) {
    const Gbps rate = tenant.min_share * next.subnet.fabric[port].link.gbps();
    if (rate > max && next.plan.links[port] && next.plan.links[port]->find(id) != nullptr)
      return refuse("min on " + next.subnet.fabric.name(port), rate);
  }
  return {};
}

Error refuse_loss(const Deployment& next, TenantId id, const std::string& change) {
  const TenantPlan& tenant = next.plan.tenants[id];
  const std::string& name = next.policy.tenants[id].name;
  const LinkPlan& link = *next.plan.links[tenant.unheld_link];
  const auto twin = std::ranges::find_if(link.claims, [&](const Claim& other) {
    return other.sends && next.plan.tenants[other.tenant].sl == tenant.sl &&
           !is_within(next.policy, other.tenant, id);
  });
  const std::string lost = fmt::format("{} would cost {} its guarantee on {}, where ", change, name,
                                       next.subnet.fabric.name(tenant.unheld_link));
  if (twin != link.claims.end()) {
    return {{},
            lost + fmt::format("it would share SL {} with {}", raw(tenant.sl),
                               next.policy.tenants[twin->tenant].name),
            "pin no other tenant to that SL, or free one: remove a tenant, or take one out of reserved_sls"};
  }
  return {{},
          lost + (link.find(id)->own_lane ? "no table could give its lane enough" : "it would share a lane"),
          fmt::format("keep a tenant off that link, or lower or remove the guarantee of {}", name)};
}

// Refuses to leave one of the `judged` tenants with a guarantee that was held on every link, and is no
// longer.
Result<> keep_guarantees(const Deployment& before, const Deployment& next, const std::string& change,
                         const std::function<bool(TenantId)>& judged) {
  const auto earlier = namesakes(next.policy, before.policy);
  for (const TenantId id : earlier.ids()) {
    if (next.plan.tenants[id].unheld_link == no_port || !earlier[id] || !judged(id)) continue;
    if (before.plan.tenants[*earlier[id]].unheld_link == no_port) return fail(refuse_loss(next, id, change));
  }
  return {};
}

// Whoever may add tenants must not be able to throttle another family's.
Result<> keep_cap_inside(const Deployment& next, TenantId own) {
  for (const TenantId id : next.policy.tenants.ids()) {
    const auto& shared = next.plan.tenants[id].capped_with;
    if (!shared || !is_within(next.policy, shared->first, own) ||
        outermost(next.policy, id) == outermost(next.policy, own))
      continue;
    return fail({},
                fmt::format("the cap of {} would bind {} too, since both would send on SL {} from {}",
                            next.policy.tenants[shared->first].name, next.policy.tenants[id].name,
                            raw(next.plan.tenants[id].sl), next.subnet.fabric.name(shared->second)),
                "pin it to another SL, or leave out that port");
  }
  return {};
}

Result<> admit_caps_and_waits(const Deployment& next) {
  const policy::Policy& policy = next.policy;
  for (const TenantId id : policy.tenants.ids()) IBSHARE_CHECK(admit_max(next, id));
  const auto bounded = [](const policy::Tenant& tenant) { return tenant.max_wait.has_value(); };
  return std::ranges::any_of(policy.tenants, bounded) ? admit_waits(next.plan, policy, next.subnet.fabric)
                                                      : Result<>();
}

}  // namespace

Result<> admit(const Deployment& next) {
  if (next.plan.overbooked.empty()) return admit_caps_and_waits(next);
  return fail(refuse_guarantees(next.plan, next.policy, next.subnet.fabric));
}

Result<> admit_addition(const Deployment& before, const Deployment& next, std::optional<TenantId> changed) {
  const TenantId own = changed.value_or(static_cast<TenantId>(next.policy.tenants.size() - 1));
  const policy::Tenant& added = next.policy.tenants[own];
  // While a failure has the links overbooked, a change that books no more there is not the one to blame.
  const auto worse = [&](const Overbooking& link) {
    return before.site != next.site || link.promised > before.plan.links[link.port]->promised * (1 + 1e-9);
  };
  if (Result<> fits = admit(next); !fits) {
    if (admit(before) || (added.guaranteed() && std::ranges::any_of(next.plan.overbooked, worse)))
      return fits;
    if (added.guaranteed() || added.max_wait) IBSHARE_CHECK(admit_caps_and_waits(next));
  }
  IBSHARE_CHECK(keep_cap_inside(next, own));
  // Refusing a job would not help its own account.
  return keep_guarantees(before, next, "tenant " + added.name,
                         [&](TenantId id) { return !is_within(next.policy, own, id); });
}

Result<> admit_replacement(const Deployment& before, const Deployment& next) {
  IBSHARE_CHECK(admit(next));
  return keep_guarantees(before, next, "this policy",
                         [&](TenantId id) { return next.policy.tenants[id].line == 0; });
}

}  // namespace ibshare::plan
