#include "plan/link_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "plan/tenant_tree.hpp"

namespace ibshare::plan {
namespace {

// What a claim asks for its own senders, without the tenants nested in it. Fractions of the link.
struct OwnPart {
  bool sends = false;
  double share = 0;
  double floor = 0;
  double inputs = 0;  // as a lane counts them; 0 where unknown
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

// Senders on other switches take turns there, and so have the trunks to divide among them.
void weigh_inputs(const LinkSituation& link, std::span<OwnPart> own) {
  double afar = 0;
  for (std::size_t i = 0; i < own.size(); ++i) afar += own[i].sends ? link.crossings[i].from_afar : 0;
  const double each = afar > link.trunks ? link.trunks / afar : 1;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const Crossing& crossing = link.crossings[i];
    if (own[i].sends) own[i].inputs = crossing.by_input + crossing.by_sl + each * crossing.from_afar;
  }
}

// Sets the tables, and each claim's lane.
void assign_lanes(LinkPlan& plan, std::span<const OwnPart> own, const LinkSituation& link,
                  const policy::Policy& policy, const ByTenant<Sl>& sls) {
  const auto by_input_alone = [&](std::size_t i) {
    const Crossing& crossing = link.crossings[i];
    return crossing.by_input > 0 && crossing.by_sl == 0 && crossing.from_afar == 0 &&
           crossing.served_inputs == 0;
  };
  // In order of SL, so that the map is the identity where every tenant has a lane.
  std::vector<std::tuple<Sl, bool, std::size_t>> order;
  order.reserve(own.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i].sends) order.emplace_back(sls[plan.claims[i].tenant], by_input_alone(i), i);
  }
  std::ranges::sort(order);
  std::vector<TrafficClass> classes;
  classes.reserve(order.size());
  std::vector<std::size_t> class_of(own.size());
  for (std::size_t place = 0; place < order.size(); ++place) {
    const auto [sl, alone, i] = order[place];
    const TenantId tenant = plan.claims[i].tenant;
    if (place == 0 || alone || sl != std::get<0>(order[place - 1]))
      classes.push_back({.family = outermost(policy, tenant), .by_input = alone});
    class_of[i] = classes.size() - 1;
    TrafficClass& one = classes.back();
    one.share += own[i].share;
    one.floor += own[i].floor;
    one.inputs += own[i].inputs > 0 ? own[i].inputs : 1;
    if (const auto wait = wait_bound_of(policy, tenant)) {
      const int bytes = static_cast<int>(std::min(seconds(*wait) * link.capacity * 1e9 / 8, 1e9));
      one.max_wait_bytes = std::min(bytes, one.max_wait_bytes.value_or(bytes));
    }
  }

  const std::vector<SiteLane> kept = link.site_lanes != nullptr
                                         ? lanes_to_keep(*link.site_lanes, link.port, classes.size())
                                         : std::vector<SiteLane>();
  PortCapabilities left = link.port;
  left.lanes = std::min(left.lanes, left.low_entries) - kept.size();
  Packing packed = pack_lanes(classes, left, link.cc_divides);
  const bool several = packed.lanes.size() > 1;
  LaneTables tables;
  const std::uint16_t site_sls = add_site_lanes(kept, link.port, packed, tables);
  tables.low = std::move(packed.table);
  // An SL takes the lane of its first class.
  for (const auto& [sl, alone, i] : order | std::views::reverse)
    tables.sl2vl[raw(sl)] = plan.claims[i].vl = packed.lane_of[class_of[i]];
  if (several) {
    for (const auto& [input, tenant] : link.inputs)
      tables.by_input.push_back({input, plan.find(tenant)->vl, static_cast<std::uint16_t>(~site_sls)});
    for (const auto& [input, tenant] : link.served_inputs)
      tables.by_input.push_back(
          {input, plan.find(tenant)->vl, static_cast<std::uint16_t>(1U << raw(sls[tenant]))});
  }
  plan.tables = std::make_shared<const LaneTables>(std::move(tables));
  plan.lanes = std::move(packed.lanes);
}

double lane_share(const LinkPlan& plan, Vl vl) {
  return plan.tables ? tables::table_share(plan.tables->low, vl) : 1;
}

// Sets each claim's programmed share.
void account_for_lanes(LinkPlan& plan, std::span<const OwnPart> own, const policy::Policy& policy) {
  std::array<double, sl_count> asked_of_lane{};
  std::array<double, sl_count> asked_by_inputs{};
  std::array<double, sl_count> inputs_of_lane{};
  std::array<int, sl_count> users_of_lane{};
  for (std::size_t i = 0; i < own.size(); ++i) {
    Claim& claim = plan.claims[i];
    claim.sends = own[i].sends;
    asked_of_lane[raw(claim.vl)] += own[i].share;
    asked_by_inputs[raw(claim.vl)] += own[i].inputs > 0 ? own[i].share : 0;
    inputs_of_lane[raw(claim.vl)] += own[i].inputs;
    users_of_lane[raw(claim.vl)] += own[i].sends ? 1 : 0;
  }
  // How many of each lane's users are the claim itself or nested in it.
  std::vector<std::array<int, sl_count>> inside(own.size());
  for (std::size_t i = own.size(); i-- > 0;) {
    Claim& claim = plan.claims[i];
    const std::size_t lane = raw(claim.vl);
    if (own[i].sends) ++inside[i][lane];
    if (own[i].share > 0) {
      const bool in_turn = own[i].inputs > 0 && !plan.cc_divides;
      const double part =
          in_turn ? asked_by_inputs[lane] * own[i].inputs / inputs_of_lane[lane] : own[i].share;
      claim.programmed += lane_share(plan, claim.vl) * part / asked_of_lane[lane];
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

// The tenant may send from one port alone. Each other sender that can get into its lanes takes a turn there:
// one whose input puts it there, and any whose SL decides. From afar each can halve the share again.
double assured_share(const LinkPlan& plan, const LinkSituation& link, const Claim& claim,
                     const policy::Policy& policy, bool strays) {
  std::bitset<sl_count> lanes;
  for (const Claim& inner : plan.claims) {
    if (inner.sends && is_within(policy, inner.tenant, claim.tenant)) lanes.set(raw(inner.vl));
  }
  // How much a high table takes is up to its senders.
  if (plan.tables && !plan.tables->high.empty()) return 0;
  const Crossing& own = link.crossings[claim_index(plan, claim.tenant)];
  // On a trunk, nothing shows whether a served host's packet on that SL is on its way to a server.
  const double borrowers = link.trunk ? own.served_inputs : 0;
  double near = borrowers;
  double afar = 0;
  bool alone = !strays;
  bool transit = false;
  for (std::size_t i = 1; i < plan.claims.size(); ++i) {
    const Claim& other = plan.claims[i];
    const Crossing& crossing = link.crossings[i];
    transit |= other.sends && crossing.from_afar > 0;
    if (!other.sends || is_within(policy, other.tenant, claim.tenant)) continue;
    alone = false;
    // What a served host sends on its server's SL is that tenant's, and the rest is the host's own.
    if (link.adapter && (own.from_served || crossing.from_served) && !lanes[raw(other.vl)]) continue;
    near += (lanes[raw(other.vl)] ? crossing.by_input : 0) + crossing.by_sl;
    afar +=
        crossing.by_input + crossing.by_sl == 0 ? std::max<int>(1, crossing.from_afar) : crossing.from_afar;
  }
  if (alone) return 1;
  // CC restores a guarantee reliably only where it knows who crosses, and no earlier link has mixed them.
  if (plan.cc_divides && !link.adaptive && !transit && borrowers == 0) return claim.guarantee / link.capacity;
  // Hosts in no tenant are not counted, or each that joined one would change every link's plan.
  constexpr double many = 32;
  if (strays && claim.tenant != policy::default_tenant && (transit || lanes[0] || !link.port.by_input))
    near += many;
  double given = 0;
  for (std::size_t lane = 0; lane < sl_count; ++lane)
    given += lanes[lane] ? lane_share(plan, static_cast<Vl>(lane)) : 0;
  return given / (1 + near) * std::exp2(-afar);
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

  std::vector<OwnPart> own = divide_all_busy(plan, link.capacity, policy, has_own_ports);
  weigh_inputs(link, own);
  if (link.port.has_lanes()) assign_lanes(plan, own, link, policy, sls);
  account_for_lanes(plan, own, policy);
  for (Claim& claim : plan.claims) {
    if (claim.guarantee <= 0) continue;
    for (const bool strays : {false, true})
      claim.assured.at(strays ? 1 : 0) =
          static_cast<float>(assured_share(plan, link, claim, policy, strays && link.open));
  }
  return plan;
}

}  // namespace ibshare::plan
