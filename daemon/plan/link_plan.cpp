#include "plan/link_plan.hpp"

#include <algorithm>
#include <array>

#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

// What a claim asks for its own senders, without the tenants nested in it. Fractions of the link.
struct OwnPart {
  bool sends = false;
  double share = 0;
  double floor = 0;
};

std::size_t claim_index(const LinkPlan& plan, TenantId tenant) {
  return static_cast<std::size_t>(plan.find(tenant) - plan.claims.data());
}

// Sets each claim's asked share.
std::vector<OwnPart> divide_all_busy(LinkPlan& plan, Gbps capacity, const policy::Policy& policy,
                                     const ByTenant<bool>& has_own_ports) {
  std::vector<OwnPart> own(plan.claims.size(), {.sends = true});
  for (std::size_t i = 0; i < own.size(); ++i) {
    const Claim& claim = plan.claims[i];
    own[i].floor += claim.guarantee / capacity;
    if (const auto parent = policy.tenants[claim.tenant].parent) {
      OwnPart& outer = own[claim_index(plan, *parent)];
      outer.floor -= claim.guarantee / capacity;
      outer.sends = has_own_ports[*parent];
    }
  }
  TenantTree tree(policy, [&](TenantId tenant) { return plan.find(tenant)->guarantee; });
  tree.reserve(own.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i].sends) tree.own(plan.claims[i].tenant);
  }
  tree.shares.divide(capacity);
  for (std::size_t i = 0; i < own.size(); ++i) {
    Claim& claim = plan.claims[i];
    claim.asked = tree.shares[tree.whole(claim.tenant)].share / capacity;
    if (own[i].sends) own[i].share = tree.shares[tree.own(claim.tenant)].share / capacity;
  }
  // A nested lane's floor is its part of the tightest promise made around it.
  for (std::size_t i = 0; i < own.size(); ++i) {
    own[i].floor = std::clamp(own[i].floor, 0.0, own[i].share);
    for (auto outer = policy.tenants[plan.claims[i].tenant].parent; outer;
         outer = policy.tenants[*outer].parent) {
      const Claim& around = *plan.find(*outer);
      if (around.asked > 0) {
        own[i].floor = std::max(own[i].floor, own[i].share * around.guarantee / capacity / around.asked);
      }
    }
  }
  return own;
}

std::vector<SlWish> wishes_by_sl(const LinkPlan& plan, std::span<const OwnPart> own, Gbps capacity,
                                 const policy::Policy& policy, const ByTenant<Sl>& sls) {
  std::array<std::optional<SlWish>, sl_count> by_sl;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (!own[i].sends) continue;
    const TenantId tenant = plan.claims[i].tenant;
    std::optional<SlWish>& known = by_sl[raw(sls[tenant])];
    SlWish& wish =
        known ? *known : known.emplace(SlWish{.sl = sls[tenant], .family = outermost(policy, tenant)});
    wish.share += own[i].share;
    wish.floor += own[i].floor;
    if (const auto wait = wait_bound_of(policy, tenant)) {
      const int bytes = static_cast<int>(std::min(seconds(*wait) * capacity * 1e9 / 8, 1e9));
      wish.max_wait_bytes = std::min(bytes, wish.max_wait_bytes.value_or(bytes));
    }
  }
  std::vector<SlWish> wishes;
  wishes.reserve(std::min(own.size(), sl_count));
  for (const std::optional<SlWish>& wish : by_sl) {
    if (wish) wishes.push_back(*wish);
  }
  return wishes;
}

// Sets each claim's lane and programmed share.
void account_for_lanes(LinkPlan& plan, std::span<const OwnPart> own, const policy::Policy& policy,
                       const ByTenant<Sl>& sls) {
  std::array<double, sl_count> asked_of_lane{};
  std::array<int, sl_count> users_of_lane{};
  for (std::size_t i = 0; i < own.size(); ++i) {
    Claim& claim = plan.claims[i];
    claim.vl = plan.tables && own[i].sends ? plan.tables->sl2vl[raw(sls[claim.tenant])] : Vl{0};
    claim.sends = own[i].sends;
    asked_of_lane[raw(claim.vl)] += own[i].share;
    users_of_lane[raw(claim.vl)] += own[i].sends ? 1 : 0;
  }
  // How many of each lane's users are the claim itself or nested in it.
  std::vector<std::array<int, sl_count>> inside(own.size());
  for (std::size_t i = own.size(); i-- > 0;) {
    Claim& claim = plan.claims[i];
    const std::size_t lane = raw(claim.vl);
    if (own[i].sends) ++inside[i][lane];
    if (own[i].share > 0) {
      const double given = plan.tables ? tables::table_share(plan.tables->low, claim.vl) : 1;
      claim.programmed += given * own[i].share / asked_of_lane[lane];
    }
    claim.own_lane =
        std::ranges::equal(inside[i], users_of_lane, [](int a, int b) { return a == 0 || a == b; });
    if (const auto parent = policy.tenants[claim.tenant].parent) {
      const std::size_t outer = claim_index(plan, *parent);
      plan.claims[outer].programmed += claim.programmed;
      std::ranges::transform(inside[outer], inside[i], inside[outer].begin(), std::plus{});
    }
  }
}

}  // namespace

const Claim* LinkPlan::find(TenantId tenant) const {
  const auto found = std::ranges::lower_bound(claims, tenant, {}, &Claim::tenant);
  return found != claims.end() && found->tenant == tenant ? &*found : nullptr;
}

LinkPlan plan_link(const LinkSituation& link, const policy::Policy& policy, const ByTenant<Sl>& sls,
                   const ByTenant<bool>& has_own_ports) {
  LinkPlan plan{.cc_divides = link.cc_divides};
  for (const Crossing& crossing : link.crossings) {
    if (!policy.tenants[crossing.tenant].parent) plan.promised += crossing.guarantee;
  }
  const double fit = plan.promised > link.capacity ? link.capacity / plan.promised : 1;
  plan.claims.reserve(link.crossings.size());
  for (const Crossing& crossing : link.crossings)
    plan.claims.push_back({crossing.tenant, crossing.guarantee * fit});

  const std::vector<OwnPart> own = divide_all_busy(plan, link.capacity, policy, has_own_ports);
  if (link.port.has_lanes()) {
    const std::vector<SlWish> wishes = wishes_by_sl(plan, own, link.capacity, policy, sls);
    plan.tables = std::make_shared<const LaneTables>(pack_lanes(wishes, link.port, link.cc_divides));
    plan.lanes = lane_wishes(wishes, plan.tables->sl2vl);
  }
  account_for_lanes(plan, own, policy, sls);
  return plan;
}

}  // namespace ibshare::plan
