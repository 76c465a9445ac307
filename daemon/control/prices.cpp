#include "control/prices.hpp"

#include <algorithm>
#include <cmath>

namespace ibshare::control {
namespace {

using Users = std::vector<const Throttled*>;

// A higher duty keeps a link fuller, but lets its queue back up into the links before it.
constexpr double highest_duty = 0.7;
constexpr double duty_among_bystanders = 0.53;
constexpr double duty_for_bursts = 0.9;  // short timers, so that senders climb back quickly after one
constexpr double lowest_duty = 0.25;
constexpr double duty_step = 1.15;

// Short timers mean many marks and so little scatter, but they round coarsely and shake the queue, which a
// root can afford only while its queue may be long.
double heaviest_timer(double duty) { return std::min(3.3 / (duty * duty), 11.0); }

// The price that gives a root's heaviest held sender the timer that we like. A sender that wants little may
// have a far larger offer, and within limits its timer is kept long enough to express that.
double ideal_price(const Users& users, double duty) {
  double held = 0;
  double content = 0;
  for (const Throttled* user : users) {
    double roots = 0;
    for (const plan::Sender::Use& use : user->priced) roots += use.fraction;
    double& heaviest = user->held ? held : content;
    heaviest = std::max(heaviest, user->packets_per_tick * roots);
  }
  if (held == 0) return 1;
  return std::min(
      {1.0, 1 / (heaviest_timer(duty) * held), 1 / (shortest_timer * std::clamp(content, held, 10 * held))});
}

// Returns the ceiling that results.
double set_marking_rate(double wanted_ceiling, std::shared_ptr<const SwitchCc>& settings) {
  const double present = 1.0 / (settings->marking_rate + 1);
  if (std::abs(std::log(present / wanted_ceiling)) < 0.25) return present;
  SwitchCc changed = *settings;
  changed.marking_rate =
      static_cast<std::uint16_t>(std::clamp(std::round(1 / wanted_ceiling) - 1, 0.0, 65535.0));
  if (changed != *settings) settings = std::make_shared<const SwitchCc>(changed);
  return 1.0 / (changed.marking_rate + 1);
}

// The part of the traffic that whole-number timers would misplace.
double rounding_error(const Users& users, std::span<const Price> prices) {
  Gbps misplaced = 0;
  Gbps total = 0;
  for (const Throttled* user : users) {
    if (!user->held) continue;
    double path_price = 0;
    for (const plan::Sender::Use& use : user->priced)
      path_price += use.fraction * prices[use.link].probability;
    const double timer = 1 / (user->packets_per_tick * path_price);
    misplaced += user->offer * std::abs(std::round(timer) - timer) / timer;
    total += user->offer;
  }
  return total > 0 ? misplaced / total : 0;
}

// Any price near the ideal will do, so take the one at which the timers come out most nearly whole.
void fit_price(const Users& users, std::span<Price> prices, std::size_t root, double ideal) {
  constexpr double worthwhile = 0.005;
  double& price = prices[root].probability;
  double best = price;
  double least = rounding_error(users, prices) - worthwhile;
  for (int step = -14; step <= 14 && least > 0; ++step) {
    price = ideal * std::exp(0.005 * step);
    if (const double error = rounding_error(users, prices); error < least) {
      least = error;
      best = price;
    }
  }
  price = best;
}

// Flows that do not cross a root, but share a link on the way to it.
enum class Bystanders : std::uint8_t { none, unharmed, waiting, blocked };

Bystanders find_bystanders(const Readings& readings, const Contention& contention, std::size_t root,
                           const ByPort<int>& all) {
  std::map<PortId, int> own;
  for (const Contention::User user : contention.users[root]) {
    for (const PortId port : contention.hops_before(user)) ++own[port];
  }
  Bystanders worst = Bystanders::none;
  for (const auto& [port, count] : own) {
    if (count == all[port]) continue;
    const auto earlier = std::ranges::lower_bound(contention.roots, port, {}, &Root::port);
    if (earlier != contention.roots.end() && earlier->port == port && earlier->blocked)
      return Bystanders::blocked;
    worst =
        std::max(worst, readings.waiting(port).value_or(false) ? Bystanders::waiting : Bystanders::unharmed);
  }
  return worst;
}

// The right duty depends on buffers and delays that no MAD reveals, so it is found by trying.
void adapt_duty(Pricer::RootMemory& memory, Bystanders bystanders, const Root& root) {
  constexpr int periods_until_retry = 100;
  const double before = memory.duty;
  const bool settled = ++memory.periods_unchanged > 1 && root.filled && !root.blocked;
  const double filled = root.filled.value_or(0);
  if (memory.periods_unchanged > periods_until_retry) memory.harmful_duty = 1;
  if (memory.duty == 0) {
    memory.duty = bystanders == Bystanders::none ? highest_duty : duty_among_bystanders;
  } else if (settled && bystanders >= Bystanders::waiting &&
             filled > (bystanders == Bystanders::blocked ? 0.95 : 0.975)) {
    memory.harmful_duty = memory.duty;
    const double step = bystanders == Bystanders::blocked ? duty_step * duty_step : duty_step;
    memory.duty = std::clamp(memory.duty / step, lowest_duty, duty_among_bystanders);
  } else if (settled && filled < 0.965 && bystanders != Bystanders::blocked && !root.waiting) {
    const double raised = std::min(memory.duty * duty_step, highest_duty);
    if (raised < 0.99 * memory.harmful_duty) memory.duty = raised;
  }
  if (memory.duty != before) memory = {.duty = memory.duty, .harmful_duty = memory.harmful_duty};
}

}  // namespace

std::vector<Price> Pricer::choose(const Deployment& model, const Readings& readings,
                                  const Contention& contention, std::span<const Throttled> flows,
                                  Adjustments& out) {
  std::vector<Users> users(contention.roots.size());
  for (const Throttled& flow : flows) {
    for (const plan::Sender::Use& use : flow.priced) users[use.link].push_back(&flow);
  }
  // Left at zero, they make a root that a new plan has priced begin with the cautious duty.
  ByPort<int> flow_counts(model.subnet.fabric.ports().size());
  for (const Flow& flow :
       flows.empty() || contention.replanned ? std::span<const Flow>() : contention.flows) {
    for (const Flow::Hop& hop : flow.hops) ++flow_counts[hop.port];
  }

  std::map<PortId, RootMemory> memories;
  std::vector<double> duties(users.size());
  std::map<NodeId, double> ceilings;  // one marking rate serves all of a switch's ports
  for (std::size_t root = 0; root < users.size(); ++root) {
    if (users[root].empty()) continue;
    const PortId port = contention.roots[root].port;
    RootMemory& memory = memories[port] = roots_[port];
    if (!contention.replanned || memory.duty == 0)
      adapt_duty(memory, find_bystanders(readings, contention, root, flow_counts), contention.roots[root]);
    duties[root] = contention.roots[root].bursty ? duty_for_bursts : memory.duty;
    const double ideal = ideal_price(users[root], duties[root]) / duties[root];
    // Marking every packet leaves no room for a lane that is always over its threshold.
    const double ceiling = contention.roots[root].bursty ? ideal : std::min(ideal, 0.5);
    for (const PortId each : ports_of(model, port)) {
      double& wanted = ceilings.try_emplace(model.subnet.fabric[each].node, 1).first->second;
      wanted = std::min(wanted, ceiling);
    }
  }

  std::vector<Price> prices(users.size());
  for (auto& entry : switches_) entry.second.periods_unpriced += contention.replanned ? 0 : 1;
  for (auto& [node, ceiling] : ceilings) {
    if (!model.plan.settings.switches[node]) continue;
    TunedSwitch& tuned = switches_.try_emplace(node, model.plan.settings.switches[node]).first->second;
    tuned.periods_unpriced = 0;
    ceiling = set_marking_rate(ceiling, tuned.settings);
  }
  for (std::size_t root = 0; root < users.size(); ++root) {
    if (users[root].empty()) continue;
    const PortId port = contention.roots[root].port;
    const double ceiling = ceilings[model.subnet.fabric[port].node];
    const double ideal = duties[root] * ceiling;
    const double before = memories[port].probability;
    prices[root] = {std::abs(before - ideal) < 0.08 * ideal ? before : ideal, ceiling};
  }
  for (std::size_t root = 0; root < users.size(); ++root) {
    if (users[root].empty()) continue;
    if (std::ranges::any_of(users[root], &Throttled::news))
      fit_price(users[root], prices, root, duties[root] * prices[root].ceiling);
    memories[contention.roots[root].port].probability = prices[root].probability;
  }

  roots_ = std::move(memories);
  std::erase_if(switches_,
                [](const auto& entry) { return entry.second.periods_unpriced > periods_until_rest; });
  for (const auto& [node, tuned] : switches_) out.switches.emplace_back(node, tuned.settings);
  return prices;
}

void Pricer::carry(const Renumbering& ids) {
  ids.carry(roots_, switches_);
  const auto& planned = ids.after.plan.settings.switches;
  std::erase_if(switches_, [&](const auto& entry) { return !planned[entry.first]; });
  for (auto& [node, tuned] : switches_) {
    SwitchCc wanted = *planned[node];
    wanted.marking_rate = tuned.settings->marking_rate;
    if (wanted != *tuned.settings) tuned.settings = std::make_shared<const SwitchCc>(wanted);
  }
}

}  // namespace ibshare::control
