#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "plan/steps.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

// What sharing an SL with strangers would put at risk, gravest first.
enum Promise : std::uint8_t { wait_bound, guarantee, share_only, promise_count };

// Tenants of one kin may share an SL at nobody else's cost: they are all within the promise made to `head`.
struct Kin {
  TenantId head{};
  Promise promise = share_only;
};

Kin kin_of(const policy::Policy& policy, TenantId id) {
  const policy::Tenant& tenant = policy.tenants[id];
  const Kin own{id, tenant.max_wait ? wait_bound : tenant.guaranteed() ? guarantee : share_only};
  const Kin outer = tenant.parent ? kin_of(policy, *tenant.parent) : own;
  return own.promise != share_only && own.promise <= outer.promise ? own : outer;
}

// An account sends nothing itself. A tenant whose hosts are down is none, and one that was promised something
// needs an SL ready until its first job takes that over.
bool is_account(const Deployment& next, TenantId id) {
  const policy::Tenant& tenant = next.policy.tenants[id];
  const bool waits = !tenant.members.empty() || tenant.guaranteed() || tenant.max_wait;
  return !next.plan.tenants[id].sends && !(waits && next.members.ports[id].empty());
}

class SlChooser {
 public:
  explicit SlChooser(Deployment& next) : next_(next), crossing_(next.subnet.fabric.ports().size()) {}

  void give(TenantId id, Sl sl) {
    const Kin kin = kin_of(next_.policy, id);
    Holders& holders = holders_[raw(sl)];
    ++holders.count;
    holders.heads.insert(kin.head);
    holders.promised |= kin.promise != share_only;
    next_.plan.tenants[id].sl = sl;
    for (const HoseLink& link : *next_.plan.tenants[id].footprint)
      crossing_[link.port][kin.promise] |= 1U << raw(sl);
  }

  // An account keeps the SL that it had until a stranger holds it.
  void lend(TenantId id, std::optional<Sl> had) {
    const bool keeps = had && !has_strangers(raw(*had), kin_of(next_.policy, id));
    const std::vector<Sl> free = unused();
    const Sl sl = next_.plan.tenants[id].sl = keeps ? *had : free.empty() ? Sl{0} : free.front();
    holders_[raw(sl)].lent = true;
  }

  [[nodiscard]] std::vector<Sl> unused() const {
    std::vector<Sl> sls;
    for (std::size_t sl = 1; sl < sl_count; ++sl) {
      if (!next_.policy.reserved_sls[sl] && !next_.plan.found_sls[sl] && holders_[sl].count == 0 &&
          !holders_[sl].lent)
        sls.push_back(static_cast<Sl>(sl));
    }
    return sls;
  }

  [[nodiscard]] bool has_strangers(std::size_t sl, Kin kin) const {
    return holders_[sl].heads.size() > holders_[sl].heads.count(kin.head);
  }

  [[nodiscard]] std::optional<Sl> best_for(TenantId id) const {
    std::array<std::array<int, sl_count>, promise_count> met{};  // on how many of its links
    for (const HoseLink& link : *next_.plan.tenants[id].footprint) {
      for (std::size_t promise = 0; promise < promise_count; ++promise) {
        for (unsigned sls = crossing_[link.port][promise]; sls != 0; sls &= sls - 1)
          ++met[promise][std::countr_zero(sls)];
      }
    }
    const Kin kin = kin_of(next_.policy, id);
    const bool promised = kin.promise != share_only;
    // Tenants with a promise and tenants without keep to different SLs, also where they do not meet today.
    const auto cost = [&](std::size_t sl) {
      const Holders& holders = holders_[sl];
      return std::tuple(next_.plan.found_sls.test(sl), holders.count > 0, has_strangers(sl, kin),
                        met[wait_bound][sl], met[guarantee][sl], promised ? met[share_only][sl] : 0,
                        holders.promised != promised, !holders.heads.contains(kin.head), met[share_only][sl],
                        holders.count, holders.lent);
    };
    std::optional<Sl> best;
    for (std::size_t sl = 1; sl < sl_count; ++sl) {
      if (!next_.policy.reserved_sls[sl] && (!best || cost(sl) < cost(raw(*best))))
        best = static_cast<Sl>(sl);
    }
    return best;
  }

 private:
  struct Holders {
    int count = 0;
    std::set<TenantId> heads;
    bool promised = false;
    bool lent = false;
  };

  Deployment& next_;
  ByPort<std::array<std::uint16_t, promise_count>> crossing_;  // a bit for each SL
  std::array<Holders, sl_count> holders_;
};

// For when SLs are short: one tenant of each kin by the gravity of its promise, the other tenants, accounts.
void order_by_need(const Deployment& next, std::vector<TenantId>& open) {
  ByTenant<int> rank(next.policy.tenants.size());
  std::set<TenantId> served;
  for (const TenantId id : open) {
    const Kin kin = kin_of(next.policy, id);
    rank[id] = is_account(next, id)             ? promise_count + 1
               : served.insert(kin.head).second ? kin.promise
                                                : promise_count;
  }
  std::ranges::stable_sort(open, {}, [&](TenantId id) { return rank[id]; });
}

}  // namespace

Result<> assign_sls(Deployment& next, const SlAssignment& previous) {
  const policy::Policy& policy = next.policy;
  SlChooser chooser(next);
  std::vector<TenantId> open;
  for (const TenantId id : policy.tenants.ids()) {
    const policy::Tenant& tenant = policy.tenants[id];
    const auto kept = previous.find(tenant.name);
    const std::size_t had = kept == previous.end() ? 0 : raw(kept->second);
    if (id == policy::default_tenant || tenant.sl) {
      chooser.give(id, tenant.sl.value_or(Sl{0}));
    } else if (had == 0 || had >= sl_count || policy.reserved_sls[had]) {
      open.push_back(id);
    } else if (is_account(next, id)) {
      chooser.lend(id, kept->second);
    } else {
      chooser.give(id, kept->second);
    }
  }
  if (open.size() > chooser.unused().size()) order_by_need(next, open);
  for (const TenantId id : open) {
    if (is_account(next, id)) {
      chooser.lend(id, std::nullopt);
    } else if (const std::optional<Sl> sl = chooser.best_for(id)) {
      chooser.give(id, *sl);
    } else {
      return fail({policy.file, policy.tenants[id].line},
                  "no SL is left for tenant " + policy.tenants[id].name,
                  "take one of SLs 1 to 15 out of reserved_sls");
    }
  }
  next.plan.kept_sls = policy.reserved_sls | next.plan.found_sls;
  for (const TenantId id : policy.tenants.ids()) {
    const TenantPlan& tenant = next.plan.tenants[id];
    // Its SL may have gone to a stranger since it was lent.
    if (is_account(next, id) && !policy.tenants[id].sl && tenant.sl != Sl{0}) chooser.lend(id, tenant.sl);
    next.plan.sls[policy.tenants[id].name] = tenant.sl;
    if (tenant.sends) next.plan.kept_sls.reset(raw(tenant.sl));
  }
  return {};
}

}  // namespace ibshare::plan
