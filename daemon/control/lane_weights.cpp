#include "control/lane_weights.hpp"

#include <algorithm>
#include <cmath>

#include "control/timers.hpp"
#include "plan/table_search.hpp"

namespace ibshare::control {
namespace {

// Fractions of the link.
struct LaneTraffic {
  double measured = 0;
  double granted = 0;
  bool held = false;  // this link is the bottleneck of one of its flows
};

std::vector<LaneTraffic> traffic_by_lane(const Model& model, const Contention& contention, std::size_t root) {
  const Root& link = contention.roots[root];
  std::vector<LaneTraffic> lanes(model.plan.links[link.port]->lanes.size());
  for (const Contention::User user : contention.users[root]) {
    const Flow& flow = contention.flows[user.flow];
    const auto taken = lanes_of(model, flow, link.port);
    const double part = contention.fraction(user) / static_cast<double>(taken.count()) / link.capacity;
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      if (!taken[lane]) continue;
      lanes[lane].measured += part * flow.gbps;
      lanes[lane].granted += part * contention.grants[user.flow].rate;
      lanes[lane].held |= contention.grants[user.flow].bottleneck == root;
    }
  }
  return lanes;
}

// The worst miss among the busy lanes, or of a floor.
double table_error(const VlArbTable& table, std::span<const plan::LaneWish> wishes) {
  double given = 0;
  double wanted = 0;
  for (const plan::LaneWish& wish : wishes) {
    given += wish.idle ? 0 : plan::table_share(table, wish.vl);
    wanted += wish.idle ? 0 : wish.share;
  }
  double worst = 0;
  for (const plan::LaneWish& wish : wishes) {
    const double share = plan::table_share(table, wish.vl);
    if (share < wish.floor - 1e-9) worst = std::max(worst, 1 + wish.floor - share);
    if (!wish.idle) worst = std::max(worst, std::abs(share / given - wish.share / wanted));
  }
  return worst;
}

}  // namespace

void LaneTuner::tune_link(const Model& model, const Contention& contention, std::size_t root,
                          LinkMemory& memory, std::shared_ptr<const LaneTables>& tables) {
  const PortId port = contention.roots[root].port;
  const plan::LinkPlan& planned = *model.plan.links[port];
  const std::vector<LaneTraffic> traffic = traffic_by_lane(model, contention, root);

  std::bitset<sl_count> held;
  double measured = 0;
  double weighed = 0;
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
    held[lane] = traffic[lane].held;
    measured += held[lane] ? traffic[lane].measured : 0;
    weighed += held[lane] ? plan::table_share(tables->low, static_cast<Vl>(lane)) : 0;
  }
  if (held != memory.held_lanes) memory = {.held_lanes = held};

  std::vector<plan::LaneWish> wishes = planned.lanes;
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
    plan::LaneWish& wish = wishes[lane];
    wish.idle = !held[lane];
    if (wish.idle) {
      // Room to grow, which is how a lane that wants more gets noticed.
      const double load = traffic[lane].granted;
      wish.floor = std::max(wish.floor, std::min(1.3 * load, load + (1 - load) / 8));
      continue;
    }
    double& log_yield = memory.log_yield[lane];
    if (memory.periods_unchanged > 1) {
      const double seen =
          traffic[lane].measured / measured * weighed / plan::table_share(tables->low, wish.vl);
      log_yield += 0.5 * (std::clamp(std::log(seen), -0.3, 0.3) - log_yield);
    }
    wish.share = std::max(traffic[lane].granted, 1e-4) / std::exp(log_yield);
  }

  // The dead band: a table stays until another is clearly better, and the plan's own is preferred.
  constexpr double worthwhile = 0.004;
  ++memory.periods_unchanged;
  const double present = table_error(tables->low, wishes);
  if (present < worthwhile) return;
  VlArbTable best = plan::best_table(wishes, model.subnet.capabilities[port].low_entries);
  const double least = table_error(best, wishes);
  if (present < least + worthwhile) return;
  memory.periods_unchanged = 0;
  if (table_error(planned.tables->low, wishes) < least + worthwhile / 2) {
    tables = planned.tables;
  } else {
    tables = std::make_shared<const LaneTables>(LaneTables{.low = std::move(best), .sl2vl = tables->sl2vl});
  }
}

void LaneTuner::tune(const Model& model, const Contention& contention, Settings& settings) {
  for (auto& entry : links_) ++entry.second.periods_uncontended;
  for (std::size_t root = 0; root < contention.roots.size(); ++root) {
    const PortId port = contention.roots[root].port;
    if (!contention.binding[root] || model.plan.links[port]->lanes.size() < 2) continue;
    links_[port].periods_uncontended = 0;
    tune_link(model, contention, root, links_[port], settings.lanes[port]);
  }
  std::erase_if(links_, [&](const auto& entry) {
    if (entry.second.periods_uncontended <= periods_until_rest) return false;
    settings.lanes[entry.first] = model.plan.settings.lanes[entry.first];
    return true;
  });
}

}  // namespace ibshare::control
