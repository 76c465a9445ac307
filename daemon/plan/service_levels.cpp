#include "plan/service_levels.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

namespace ibshare::plan {
namespace {

bool wants_own_lane(const policy::Tenant& tenant) { return tenant.guaranteed() || tenant.max_wait; }

void tally(unsigned sls, std::array<int, sl_count>& counts) {
  for (; sls != 0; sls &= sls - 1) ++counts[std::countr_zero(sls)];
}

class SlChooser {
 public:
  SlChooser(const policy::Policy& policy, const ByPort<std::vector<Crossing>>& crossings)
      : sls(policy.tenants.size()),
        policy_(policy),
        links_(policy.tenants.size()),
        in_use_(crossings.size()),
        spared_(crossings.size()) {
    for (const PortId port : crossings.ids()) {
      for (const Crossing& crossing : crossings[port]) links_[crossing.tenant].push_back(port);
    }
  }

  void give(TenantId tenant, Sl sl) {
    sls[tenant] = sl;
    ++holders_[raw(sl)];
    const auto bit = static_cast<std::uint16_t>(1U << raw(sl));
    for (const PortId port : links_[tenant]) {
      in_use_[port] |= bit;
      if (wants_own_lane(policy_.tenants[tenant])) spared_[port] |= bit;
    }
  }

  [[nodiscard]] std::size_t free_count() const {
    std::size_t count = 0;
    for (std::size_t sl = 1; sl < sl_count; ++sl) count += !policy_.reserved_sls[sl] && holders_[sl] == 0;
    return count;
  }

  [[nodiscard]] std::optional<Sl> best_for(TenantId tenant) const {
    // A nested tenant that cannot have its own SL costs other tenants nothing on its parent's.
    if (const auto parent = policy_.tenants[tenant].parent; parent && free_count() == 0) return sls[*parent];
    std::array<int, sl_count> guarantees_met{};
    std::array<int, sl_count> links_met{};
    for (const PortId port : links_[tenant]) {
      tally(spared_[port], guarantees_met);
      tally(in_use_[port], links_met);
    }
    std::optional<std::tuple<int, int, int, std::size_t>> best;
    for (std::size_t sl = 1; sl < sl_count; ++sl) {
      if (policy_.reserved_sls[sl]) continue;
      const std::tuple cost{guarantees_met[sl], links_met[sl], holders_[sl], sl};
      if (!best || cost < *best) best = cost;
    }
    return best ? std::optional(static_cast<Sl>(std::get<3>(*best))) : std::nullopt;
  }

  ByTenant<Sl> sls;

 private:
  const policy::Policy& policy_;
  ByTenant<std::vector<PortId>> links_;
  ByPort<std::uint16_t> in_use_;  // a bit for each SL
  ByPort<std::uint16_t> spared_;
  std::array<int, sl_count> holders_{};
};

}  // namespace

Result<ByTenant<Sl>> assign_sls(const policy::Policy& policy, const ByPort<std::vector<Crossing>>& crossings,
                                const SlAssignment& previous) {
  SlChooser chooser(policy, crossings);
  std::vector<TenantId> open;
  for (const TenantId id : policy.tenants.ids()) {
    const policy::Tenant& tenant = policy.tenants[id];
    const auto kept = previous.find(tenant.name);
    if (id == policy::default_tenant) {
      chooser.give(id, Sl{0});
    } else if (tenant.sl) {
      chooser.give(id, *tenant.sl);
    } else if (kept != previous.end() && raw(kept->second) < sl_count &&
               !policy.reserved_sls[raw(kept->second)]) {
      chooser.give(id, kept->second);
    } else {
      open.push_back(id);
    }
  }
  if (open.size() > chooser.free_count()) {
    // Nested tenants stay in policy order, after the parents whose SLs they may need.
    std::ranges::stable_sort(open, {}, [&](TenantId id) {
      const policy::Tenant& tenant = policy.tenants[id];
      return tenant.parent ? 2 : wants_own_lane(tenant) ? 0 : 1;
    });
  }
  for (const TenantId id : open) {
    const std::optional<Sl> sl = chooser.best_for(id);
    if (!sl) {
      return fail({policy.file, policy.tenants[id].line},
                  "no SL is left for tenant " + policy.tenants[id].name,
                  "take one of SLs 1 to 15 out of reserved_sls");
    }
    chooser.give(id, *sl);
  }
  return std::move(chooser.sls);
}

}  // namespace ibshare::plan
