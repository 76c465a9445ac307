#include "control/lane_weights.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "control/lane_traffic.hpp"
#include "tables/table_search.hpp"

namespace ibshare::control {
namespace {

// The worst miss among the busy lanes, or of a floor.
double table_error(const VlArbTable& table, std::span<const tables::LaneWish> wishes) {
  double given = 0;
  double wanted = 0;
  for (const tables::LaneWish& wish : wishes) {
    given += wish.idle ? 0 : tables::table_share(table, wish.vl);
    wanted += wish.idle ? 0 : wish.share;
  }
  double worst = 0;
  for (const tables::LaneWish& wish : wishes) {
    const double share = tables::table_share(table, wish.vl);
    if (share < wish.floor - 1e-9) worst = std::max(worst, 1 + wish.floor - share);
    if (!wish.idle) worst = std::max(worst, std::abs(share / given - wish.share / wanted));
  }
  return worst;
}

void learn_yields(std::span<const LaneTraffic> traffic, bool replanned, LaneTuner::LinkMemory& memory) {
  std::bitset<sl_count> held;
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) held[lane] = traffic[lane].held;
  if (held != memory.held_lanes)
    memory = {.tables = memory.tables, .held_lanes = held, .deserted_lanes = memory.deserted_lanes};
  if (replanned || ++memory.periods_unchanged <= 2 || std::ranges::any_of(traffic, &LaneTraffic::guessed))
    return;

  const VlArbTable& table = memory.tables->low;
  const std::bitset<sl_count> arbitrated = held & ~memory.trimmed_lanes;
  double measured = 0;
  double weighed = 0;
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
    measured += arbitrated[lane] ? traffic[lane].measured : 0;
    weighed += arbitrated[lane] ? tables::table_share(table, static_cast<Vl>(lane)) : 0;
  }
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
    if (!arbitrated[lane]) continue;
    const double seen =
        traffic[lane].measured / measured * weighed / tables::table_share(table, static_cast<Vl>(lane));
    memory.log_yield[lane] += 0.5 * (std::clamp(std::log(seen), -0.3, 0.3) - memory.log_yield[lane]);
  }
}

std::vector<tables::LaneWish> wishes_for(std::span<const LaneTraffic> traffic, const plan::LinkPlan& planned,
                                         const LaneTuner::LinkMemory& memory) {
  std::vector<tables::LaneWish> wishes = planned.lanes;
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
    tables::LaneWish& wish = wishes[lane];
    const double load = traffic[lane].granted;
    wish.idle = !traffic[lane].held;
    if (wish.idle) {
      // Room to grow, which is how a lane that wants more gets noticed.
      wish.floor = std::max(wish.floor, std::min(1.3 * load, load + (1 - load) / 8));
    } else {
      wish.share = std::max(load, 1e-4) / std::exp(memory.log_yield[lane]);
    }
  }
  double spare = 0.93;  // the rest is for lanes without a floor, and for rounding
  for (const tables::LaneWish& wish : wishes) spare -= wish.floor;
  for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
    const double more = std::clamp(traffic[lane].needed - wishes[lane].floor, 0.0, std::max(spare, 0.0));
    wishes[lane].floor += more;
    spare -= more;
  }
  return wishes;
}

// The dead band: a table stays until another is clearly better, and the plan's own is preferred.
std::shared_ptr<const LaneTables> better_tables(std::span<const tables::LaneWish> wishes,
                                                const LaneTables& present, const plan::LinkPlan& planned,
                                                int entries) {
  constexpr double worthwhile = 0.004;
  const double error = table_error(present.low, wishes);
  if (error < worthwhile) return nullptr;
  VlArbTable best = tables::best_table(wishes, entries);
  const double least = table_error(best, wishes);
  if (error < least + worthwhile) return nullptr;
  if (table_error(planned.tables->low, wishes) < least + worthwhile / 2) return planned.tables;
  return std::make_shared<const LaneTables>(
      LaneTables{std::move(best), present.high, present.sl2vl, present.by_input});
}

// Trims the lane with the largest excess until the others come out near their grants.
std::bitset<sl_count> lanes_to_trim(std::span<const LaneTraffic> traffic, const VlArbTable& table,
                                    const plan::LinkPlan& planned, const LaneTuner::LinkMemory& memory) {
  const double leeway = memory.trimmed_lanes.any() ? 0.6 : 1;
  const auto weight = [&](std::size_t lane) {
    return tables::table_share(table, static_cast<Vl>(lane)) * std::exp(memory.log_yield[lane]);
  };
  for (std::bitset<sl_count> trimmed;;) {
    double granted = 0;
    double weights = 0;
    for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
      if (!traffic[lane].held || trimmed[lane]) continue;
      granted += traffic[lane].granted;
      weights += weight(lane);
    }
    bool missed = false;
    std::pair<double, std::size_t> fattest{1, 0};
    for (std::size_t lane = 0; lane < traffic.size(); ++lane) {
      if (!traffic[lane].held || trimmed[lane]) continue;
      const double due = traffic[lane].granted;
      const double given = granted * weight(lane) / weights;
      const bool spare_above_floor = given > due && due < 1.1 * planned.lanes[lane].floor + 0.01;
      missed |= std::abs(given - due) > leeway * (spare_above_floor ? 0.03 : std::max(0.008, 0.022 * due));
      if (traffic[lane].throttled) fattest = std::max(fattest, {given / due, lane});
    }
    if (!missed || fattest.first <= 1.001) return trimmed;
    trimmed.set(fattest.second);
  }
}

// What was learnt of a busy lane follows its tenants to their lanes in other tables.
LaneTuner::LinkMemory on_new_lanes(const LaneTuner::LinkMemory& old, const plan::LinkPlan& before,
                                   const plan::LinkPlan& after, const Renumbering& ids) {
  LaneTuner::LinkMemory memory{.tables = after.tables, .periods_uncontended = old.periods_uncontended};
  for (const plan::Claim& claim : before.claims) {
    const std::size_t from = raw(claim.vl);
    const plan::Claim* now = ids(claim.tenant) ? after.find(*ids(claim.tenant)) : nullptr;
    if (!claim.sends || now == nullptr) continue;
    const std::size_t to = raw(now->vl);
    if (old.deserted_lanes[from]) memory.deserted_lanes.set(to);
    if (!old.held_lanes[from]) continue;
    memory.held_lanes.set(to);
    memory.trimmed_lanes[to] = old.trimmed_lanes[from];
    memory.log_yield[to] = old.log_yield[from];
  }
  return memory;
}

}  // namespace

void LaneTuner::tune(const Deployment& model, const Contention& contention,
                     std::span<SenderMemory* const> memories, Adjustments& out) {
  for (auto& entry : links_) entry.second.periods_uncontended += contention.replanned ? 0 : 1;
  for (SenderMemory* memory : memories) memory->ceiling.reset();
  for (std::size_t root = 0; root < contention.roots.size(); ++root) {
    const PortId port = contention.roots[root].port;
    const plan::LinkPlan& planned = *model.plan.links[port];
    const auto held = [&](Contention::User user) { return may_be_held(contention, user, root); };
    if (planned.lanes.size() < 2 || std::ranges::none_of(contention.users[root], held)) continue;
    LinkMemory& memory = links_.try_emplace(port, planned.tables).first->second;
    memory.periods_uncontended = 0;
    const LinkTraffic link = traffic_on(model, contention, root);
    if (!contention.replanned && memory.periods_unchanged > 0)
      memory.deserted_lanes = link.find_deserted(memory.tables->low, memory.deserted_lanes);
    const std::vector<LaneTraffic> traffic = link.by_lane(memory.deserted_lanes);
    learn_yields(traffic, contention.replanned, memory);
    std::vector<tables::LaneWish> wishes = wishes_for(traffic, planned, memory);
    if (!contention.replanned || wishes != memory.wishes) {
      if (auto better =
              better_tables(wishes, *memory.tables, planned, model.subnet.offer(port).low_entries)) {
        memory.tables = std::move(better);
        memory.periods_unchanged = 0;
      }
      const std::bitset<sl_count> trimmed = lanes_to_trim(traffic, memory.tables->low, planned, memory);
      if (std::exchange(memory.trimmed_lanes, trimmed) != trimmed) memory.periods_unchanged = 0;
      memory.wishes = std::move(wishes);
    }
    for (const Contention::User user : contention.users[root]) {
      const plan::Grant& grant = contention.grants[user.flow];
      if (grant.bottleneck != root ||
          (lanes_of(model, contention.flows[user.flow], port) & ~memory.trimmed_lanes).any())
        continue;
      memories[user.flow]->ceiling = std::max(grant.rate, 2 * idle_gbps);
    }
  }
  std::erase_if(links_,
                [](const auto& entry) { return entry.second.periods_uncontended > periods_until_rest; });
  for (const auto& [bundle, memory] : links_) {
    const LaneTables& planned = *model.plan.links[bundle]->tables;
    for (const PortId port : ports_of(model, bundle)) {
      const auto& own = model.plan.links[port]->tables;
      if (own && *own == planned) out.lanes.emplace_back(port, memory.tables);
    }
  }
}

void LaneTuner::carry(const Renumbering& ids) {
  for (auto& [port, memory] : std::exchange(links_, {})) {
    const std::optional<PortId> now = ids(port);
    if (!now || ids.after.plan.links[*now]->lanes.size() < 2) continue;
    const plan::LinkPlan& before = *ids.before.plan.links[port];
    const plan::LinkPlan& after = *ids.after.plan.links[*now];
    const bool same = before.lanes == after.lanes && *before.tables == *after.tables;
    links_[*now] = same ? std::move(memory) : on_new_lanes(memory, before, after, ids);
  }
}

}  // namespace ibshare::control
