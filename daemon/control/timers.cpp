#include "control/timers.hpp"

#include <algorithm>
#include <cmath>

namespace ibshare::control {
namespace {

std::vector<Throttled> find_throttled(const Deployment& model, const Readings& readings,
                                      const Contention& contention, std::span<SenderMemory* const> memories) {
  const auto marks = [&](std::size_t root) {
    const PortId port = contention.roots[root].port;
    return contention.binding[root] && model.subnet.offer(port).cc &&
           model.subnet.fabric.node_of(port).is_switch();
  };
  std::vector<Throttled> out;
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    const Flow& flow = contention.flows[index];
    if (!plan::can_throttle(model.subnet.offer(flow.port))) continue;
    const plan::Grant& grant = contention.grants[index];
    Throttled entry{
        .flow = index, .offer = plan::unlimited, .held = grant.bottleneck && marks(*grant.bottleneck)};
    for (std::size_t use = 0; use < grant.offers.size(); ++use) {
      if (!marks(contention.senders[index].uses[use].link)) continue;
      entry.priced.push_back(contention.senders[index].uses[use]);
      entry.offer = std::min(entry.offer, grant.offers[use]);
    }
    if (entry.priced.empty()) continue;
    entry.offer = std::max(entry.offer, 2 * idle_gbps);
    entry.news = !contention.replanned || entry.offer != memories[index]->offer;
    // A port that only acknowledges may start to send data at any time.
    const double bytes = memories[index]->wants_more ? readings.packet_bytes(flow.port)
                                                     : std::max(readings.packet_bytes(flow.port), 1024.0);
    entry.packets_per_tick =
        plan::packets_per_second(entry.offer * memories[index]->gain / flow.limiters(), bytes) *
        plan::timer_unit_s;
    out.push_back(std::move(entry));
  }
  return out;
}

// By lane, the price on one root. A lane with a sender that CC cannot reach is over its threshold all the
// time. A guaranteed tenant's own lane is kept there nearly always, since it loses its turn whenever it runs
// empty.
std::array<double, sl_count> lane_prices(const Deployment& model, const Contention& contention,
                                         std::size_t root, Price price) {
  const PortId port = contention.roots[root].port;
  std::array<double, sl_count> prices{};
  prices.fill(price.probability);
  for (const plan::Claim& claim : model.plan.links[port]->claims) {
    if (claim.guarantee > 0 && claim.own_lane && claim.sends) prices[raw(claim.vl)] = 0.8 * price.ceiling;
  }
  for (const Contention::User user : contention.users[root]) {
    const Flow& flow = contention.flows[user.flow];
    if (plan::can_throttle(model.subnet.offer(flow.port))) continue;
    if (contention.grants[user.flow].bottleneck != root) continue;
    const auto lanes = lanes_of(model, flow, port);
    for (std::size_t lane = 0; lane < sl_count; ++lane) {
      if (lanes[lane]) prices[lane] = price.ceiling;
    }
  }
  return prices;
}

void set_timer(SenderMemory& memory, const Throttled& sender, double exact, double period_s) {
  exact = std::clamp(exact, shortest_timer, 65535.0);
  const double present = memory.timer.value_or(0);
  const double band = std::max(0.55, (sender.held ? 0.008 : 0.15) * exact);
  if (std::abs(exact - present) > band) memory.timer = static_cast<std::uint16_t>(std::round(exact));
  memory.rounding = exact / *memory.timer;

  if (std::abs(sender.offer - memory.offer) > 0.05 * sender.offer ||
      std::abs(exact - present) > 0.3 * exact) {
    // An index moves a step a tick, and needs some tens of steps.
    memory.settling = 1 + static_cast<int>(40 * exact * plan::timer_unit_s / std::max(period_s, 1e-3));
    memory.earlier_offer = memory.offer;
    memory.evidence = {};
  }
  memory.offer = sender.offer;
  memory.periods_uncontended = 0;
}

}  // namespace

void tune_timers(const Deployment& model, const Readings& readings, const Contention& contention,
                 std::span<SenderMemory* const> memories, Pricer& pricer, Adjustments& adjustments) {
  const std::vector<Throttled> throttled = find_throttled(model, readings, contention, memories);
  const std::vector<Price> prices = pricer.choose(model, readings, contention, throttled, adjustments);
  std::vector<std::array<double, sl_count>> by_lane;
  for (std::size_t root = 0; root < prices.size(); ++root)
    by_lane.push_back(lane_prices(model, contention, root, prices[root]));

  std::vector<bool> tuned(memories.size());
  for (const Throttled& sender : throttled) {
    double path_price = 0;
    // Counting on marks from a blocked link would leave the sender too fast for the root that blocks it.
    const auto marks = [&](const plan::Sender::Use& use) { return !contention.roots[use.link].blocked; };
    const bool any_marks = std::ranges::any_of(sender.priced, marks);
    for (const plan::Sender::Use& use : sender.priced) {
      if (any_marks && !marks(use)) continue;
      const auto lanes = lanes_of(model, contention.flows[sender.flow], contention.roots[use.link].port);
      for (std::size_t lane = 0; lane < sl_count; ++lane) {
        if (lanes[lane])
          path_price += use.fraction * by_lane[use.link][lane] / static_cast<double>(lanes.count());
      }
    }
    set_timer(*memories[sender.flow], sender, 1 / (sender.packets_per_tick * path_price),
              readings.period_s());
    tuned[sender.flow] = true;
  }
  for (std::size_t index = 0; index < memories.size(); ++index) {
    if (!tuned[index]) memories[index]->offer = 0;
  }
}

}  // namespace ibshare::control
