#include "control/timers.hpp"

#include <algorithm>
#include <cmath>

namespace ibshare::control {
namespace {

// Short timers mean many marks and so little scatter, but they round coarsely and shake the queue.
constexpr double heaviest_timer = 12;
// The part of the time that a root should spend over its threshold. Much less, and marks come in bursts that
// empty the queue; much more, and the queue backs up into other links.
constexpr double duty = 0.45;
constexpr double highest_price = 0.22;

// A throttled flow, reduced to what its timer depends on.
struct Throttled {
  std::size_t flow = 0;
  Gbps offer = 0;
  double packets_per_tick = 0;  // at its offer, for each of its limiters
  bool held = false;            // by one of the priced roots
  std::vector<plan::Sender::Use> priced;

  [[nodiscard]] double timer(std::span<const double> prices) const {
    double sum = 0;
    for (const plan::Sender::Use& use : priced) sum += use.fraction * prices[use.link];
    return 1 / (packets_per_tick * sum);
  }
};

std::vector<Throttled> find_throttled(const Model& model, const Readings& readings,
                                      const Contention& contention, std::span<SenderMemory* const> memories) {
  const auto marks = [&](std::size_t root) {
    const PortId port = contention.roots[root].port;
    return contention.binding[root] && model.subnet.capabilities[port].cc &&
           model.subnet.fabric.node_of(port).is_switch();
  };
  std::vector<Throttled> out;
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    const Flow& flow = contention.flows[index];
    if (!plan::can_throttle(model.subnet.capabilities[flow.port])) continue;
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
    // A port that only acknowledges may start to send data at any time.
    const double bytes = memories[index]->wants_more ? readings.packet_bytes(flow.port)
                                                     : std::max(readings.packet_bytes(flow.port), 1024.0);
    const double limiters = static_cast<double>(std::max<std::size_t>(flow.sls.count(), 1));
    entry.packets_per_tick =
        plan::packets_per_second(entry.offer * memories[index]->gain / limiters, bytes) * plan::timer_unit_s;
    out.push_back(std::move(entry));
  }
  return out;
}

// The price that gives a root's heaviest held sender the timer that we like.
double ideal_price(std::span<const Throttled* const> users) {
  double heaviest = 0;
  for (const Throttled* user : users) {
    double roots = 0;
    for (const plan::Sender::Use& use : user->priced) roots += use.fraction;
    if (user->held) heaviest = std::max(heaviest, user->packets_per_tick * roots);
  }
  return heaviest > 0 ? std::min(highest_price, 1 / (heaviest_timer * heaviest)) : highest_price;
}

// The part of the traffic that whole-number timers would misplace.
double rounding_error(std::span<const Throttled* const> users, std::span<const double> prices) {
  Gbps misplaced = 0;
  Gbps total = 0;
  for (const Throttled* user : users) {
    if (!user->held) continue;
    const double timer = user->timer(prices);
    misplaced += user->offer * std::abs(std::round(timer) - timer) / timer;
    total += user->offer;
  }
  return total > 0 ? misplaced / total : 0;
}

// Any price near the ideal will do, so take the one at which the timers come out most nearly whole.
void fit_price(std::span<const Throttled* const> users, std::span<double> prices, std::size_t root,
               double ideal) {
  double best = prices[root];
  double least = rounding_error(users, prices);
  for (int step = -25; step <= 10; ++step) {
    prices[root] = ideal * std::exp(0.01 * step);
    const double error = rounding_error(users, prices);
    if (error < least) {
      least = error;
      best = prices[root];
    }
  }
  prices[root] = best;
}

// One marking rate serves all of a switch's ports. Returns the most that it can mark.
double choose_marking_rate(std::span<const double> ideals, std::shared_ptr<const SwitchCc>& settings) {
  const auto [lowest, highest] = std::ranges::minmax(ideals);
  const double wanted = std::min(highest, 3 * lowest) / duty;
  const double present = 1.0 / (settings->marking_rate + 1);
  if (present > wanted / 1.3 && present < wanted * 1.5) return present;
  SwitchCc changed = *settings;
  changed.marking_rate = static_cast<std::uint16_t>(std::clamp(std::round(1 / wanted) - 1, 1.0, 65535.0));
  if (changed != *settings) settings = std::make_shared<const SwitchCc>(changed);
  return 1.0 / (changed.marking_rate + 1);
}

// A sender without CC keeps its lane's queue full, so that the root marks there all the time.
std::bitset<sl_count> lanes_always_marking(const Model& model, const Contention& contention,
                                           std::size_t root) {
  std::bitset<sl_count> lanes;
  for (const Contention::User user : contention.users[root]) {
    const Flow& flow = contention.flows[user.flow];
    if (!plan::can_throttle(model.subnet.capabilities[flow.port]) &&
        contention.grants[user.flow].bottleneck == root) {
      lanes |= lanes_of(model, flow, contention.roots[root].port);
    }
  }
  return lanes;
}

void set_timer(SenderMemory& memory, const Throttled& sender, double exact, double period_s) {
  exact = std::clamp(exact, 2.0, 65535.0);
  const double present = memory.timer.value_or(0);
  const double band = std::max(0.6, (sender.held ? 0.015 : 0.15) * exact);
  if (std::abs(exact - present) > band) memory.timer = static_cast<std::uint16_t>(std::round(exact));

  if (std::abs(sender.offer - memory.offer) > 0.05 * sender.offer ||
      std::abs(exact - present) > 0.1 * exact) {
    // An index moves a step a tick, and needs some tens of steps.
    memory.settling = 1 + static_cast<int>(60 * exact * plan::timer_unit_s / std::max(period_s, 1e-3));
    memory.earlier_offer = memory.offer;
    memory.restart_evidence();
  }
  memory.offer = sender.offer;
  memory.periods_uncontended = 0;
}

}  // namespace

void TimerTuner::tune(const Model& model, const Readings& readings, const Contention& contention,
                      std::span<SenderMemory* const> memories, Settings& settings) {
  const std::vector<Throttled> throttled = find_throttled(model, readings, contention, memories);
  std::vector<std::vector<const Throttled*>> users(contention.roots.size());
  for (const Throttled& sender : throttled) {
    for (const plan::Sender::Use& use : sender.priced) users[use.link].push_back(&sender);
  }
  std::map<NodeId, std::vector<std::size_t>> roots_by_switch;
  for (std::size_t root = 0; root < users.size(); ++root) {
    if (!users[root].empty())
      roots_by_switch[model.subnet.fabric[contention.roots[root].port].node].push_back(root);
  }

  std::vector<double> ideals(users.size());
  std::vector<double> ceilings(users.size());
  std::vector<double> prices(users.size());
  for (auto& entry : tuned_switches_) ++entry.second;
  for (const auto& [node, roots] : roots_by_switch) {
    std::vector<double> wanted;
    for (const std::size_t root : roots) wanted.push_back(ideals[root] = ideal_price(users[root]));
    const double ceiling = choose_marking_rate(wanted, settings.switches[node]);
    tuned_switches_[node] = 0;
    for (const std::size_t root : roots) {
      ceilings[root] = ceiling;
      ideals[root] = std::min(ideals[root], 1.1 * duty * ceiling);
      const double before = prices_[contention.roots[root].port];
      prices[root] = before > 0.7 * ideals[root] && before < 1.2 * ideals[root] ? before : ideals[root];
    }
  }
  std::erase_if(tuned_switches_, [&](const auto& entry) {
    if (entry.second <= periods_until_rest) return false;
    settings.switches[entry.first] = model.plan.settings.switches[entry.first];
    return true;
  });

  prices_.clear();
  std::vector<std::bitset<sl_count>> saturated(users.size());
  for (std::size_t root = 0; root < users.size(); ++root) {
    if (users[root].empty()) continue;
    if (rounding_error(users[root], prices) > 0.012) fit_price(users[root], prices, root, ideals[root]);
    prices_[contention.roots[root].port] = prices[root];
    saturated[root] = lanes_always_marking(model, contention, root);
  }

  std::vector<bool> tuned(memories.size());
  for (const Throttled& sender : throttled) {
    double path_price = 0;
    for (const plan::Sender::Use& use : sender.priced) {
      const auto lanes = lanes_of(model, contention.flows[sender.flow], contention.roots[use.link].port);
      path_price +=
          use.fraction * ((lanes & saturated[use.link]).any() ? ceilings[use.link] : prices[use.link]);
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
