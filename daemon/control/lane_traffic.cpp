#include "control/lane_traffic.hpp"

#include <algorithm>
#include <cmath>

#include "tables/table_search.hpp"

namespace ibshare::control {

void LaneTraffic::operator+=(const LaneTraffic& more) {
  *this = {measured + more.measured, granted + more.granted,  std::max(needed, more.needed),
           held || more.held,        guessed || more.guessed, throttled && more.throttled};
}

std::vector<LaneTraffic> LinkTraffic::by_lane(std::bitset<sl_count> deserted) const {
  // With everyone in lane 0 no weight matters, and nothing would show that the guess has become wrong.
  bool rivals = false;
  for (std::size_t lane = 1; lane < sure.size(); ++lane)
    rivals |= sure[lane].held || (unsure[lane].held && !deserted[lane]);
  std::vector<LaneTraffic> lanes = sure;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane)
    lanes[rivals && deserted[lane] ? 0 : lane] += unsure[lane];
  return lanes;
}

// Traffic is taken to be in another lane if it gets far less than the one where it was, and just what that
// other would give. A wrong guess then costs it nothing, since both were as light as an idle lane.
std::bitset<sl_count> LinkTraffic::find_deserted(const VlArbTable& table, std::bitset<sl_count> guess) const {
  constexpr double far_less = 0.7;
  constexpr double leeway = 0.25;
  const std::vector<LaneTraffic> lanes = by_lane(guess);
  const auto weight = [&](std::size_t lane) { return tables::table_share(table, static_cast<Vl>(lane)); };
  double yield = 0;  // what a lane that wants more gets for its weight
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    if (lanes[lane].held && weight(lane) > 0) yield = std::max(yield, lanes[lane].measured / weight(lane));
  }
  const auto fills = [&](double measured, std::size_t lane) {
    return std::abs(measured - yield * weight(lane)) < leeway * yield * weight(lane);
  };
  std::bitset<sl_count> starved;
  double in_lane_0 = lanes.front().measured;
  for (std::size_t lane = 1; lane < lanes.size(); ++lane) {
    const LaneTraffic& own = unsure[lane];
    if (!own.held || own.measured > far_less * own.granted) continue;
    if (guess[lane]) {
      guess[lane] = !fills(sure[lane].measured + own.measured, lane);
    } else if (lanes[lane].measured < far_less * yield * weight(lane)) {
      starved.set(lane);
      in_lane_0 += own.measured;
    }
  }
  return fills(in_lane_0, 0) ? guess | starved : guess;
}

bool may_be_held(const Contention& contention, Contention::User user, std::size_t root) {
  const plan::Grant& grant = contention.grants[user.flow];
  return grant.bottleneck == root ||
         (grant.bottleneck && (contention.scatters(user) || grant.rate > 0.75 * grant.offers[user.use]));
}

LinkTraffic traffic_on(const Deployment& model, const Contention& contention, std::size_t root) {
  const Root& link = contention.roots[root];
  const plan::LinkPlan& planned = *model.plan.links[link.port];
  struct Use {
    Gbps measured = 0;
    Gbps granted = 0;
    bool held = false;
  };
  std::map<TenantId, Use> uses;
  for (const Contention::User user : contention.users[root]) {
    Use& use = uses[contention.flows[user.flow].tenant];
    use.granted += contention.fraction(user) * contention.grants[user.flow].rate;
    use.measured += contention.fraction(user) * contention.flows[user.flow].gbps;
    use.held |= may_be_held(contention, user, root);
  }
  plan::TenantTree tree(model.policy, [&](TenantId tenant) {
    return (planned.cc_divides ? aim_at : guarantee_at)(model, link, tenant);
  });
  for (const auto& [tenant, use] : uses)
    tree.shares.set_demand(tree.own(tenant), use.held ? plan::unlimited : use.granted);
  tree.shares.divide(link.capacity);

  const std::vector<LaneTraffic> none(planned.lanes.size());
  LinkTraffic traffic{none, none};
  for (const Contention::User user : contention.users[root]) {
    const Flow& flow = contention.flows[user.flow];
    const auto taken = lanes_of(model, flow, link.port);
    // Storage takes its SL from path records.
    const bool sure =
        !model.policy.tenants[flow.tenant].serves.empty() || taken == lanes_of(model, flow, link.port, Sl{0});
    std::vector<LaneTraffic>& lanes = sure ? traffic.sure : traffic.unsure;
    const double part = contention.fraction(user) / static_cast<double>(taken.count()) / link.capacity;
    const double scale = tree.shares[tree.own(flow.tenant)].share / std::max(uses[flow.tenant].granted, 1e-9);
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      if (!taken[lane]) continue;
      lanes[lane].measured += part * flow.gbps;
      lanes[lane].granted += part * contention.grants[user.flow].rate * scale;
      if (!may_be_held(contention, user, root)) continue;
      lanes[lane].held = true;
      lanes[lane].guessed |= contention.fraction(user) <= 0.9 || link.bursty || flow.doubt;
      // For a sender with several routes, too low a ceiling would take away what its lane guarantees.
      lanes[lane].throttled &= plan::can_throttle(model.subnet.offer(flow.port)) && !lanes[lane].guessed;
    }
  }
  // Nothing divides a shared lane here, so a guarantee in it can only be met by weighing all of it.
  for (const auto& [tenant, use] : uses) {
    const plan::Claim* claim = planned.find(tenant);
    if (planned.cc_divides || claim == nullptr || claim->own_lane || !use.held || use.measured <= 0) continue;
    LaneTraffic& sure = traffic.sure[raw(claim->vl)];
    LaneTraffic& unsure = traffic.unsure[raw(claim->vl)];
    (sure.held ? sure : unsure) +=
        {.needed = (sure.measured + unsure.measured) * aim_at(model, link, tenant) / use.measured};
  }
  return traffic;
}

}  // namespace ibshare::control
