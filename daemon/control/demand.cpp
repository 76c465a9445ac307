#include "control/demand.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ibshare::control {
namespace {

// The gain may rise only a little: that bounds the wind-up of a sender that wants slightly less than its
// offer. It may fall far enough for a sender with a limiter on every SL.
constexpr double most_gain = 1.25;
constexpr double least_gain = 1.0 / sl_count;

// In equilibrium a sender gets one mark for each tick of its timer.
double marks_a_period(const SenderMemory& memory, const Readings& readings) {
  return readings.period_s() / (memory.timer.value_or(1) * plan::timer_unit_s);
}

double part_of_offer(const Flow& flow, const SenderMemory& memory) {
  // A setting takes hold part-way through a period, and a slow sender takes longer still to climb.
  const bool climbing = memory.settling > 0 && memory.earlier_offer > 0;
  return flow.gbps / (climbing ? std::min(memory.offer, memory.earlier_offer) : memory.offer);
}

// The fraction of their offers that the throttled senders get on one root. Below 1 after a newcomer arrives.
double going_rate(const Contention& contention, std::size_t root, std::span<SenderMemory* const> memories) {
  double sum = 0;
  Gbps total = 0;
  for (const Contention::User user : contention.users[root]) {
    const Flow& flow = contention.flows[user.flow];
    const SenderMemory& memory = *memories[user.flow];
    if (memory.offer <= 0 || !memory.wants_more) continue;
    sum += flow.gbps * flow.gbps / memory.offer;
    total += flow.gbps;
  }
  return total > 0 ? std::min(1.0, sum / total) : 1;
}

bool cc_reaches(const Deployment& model, const Contention& contention, std::size_t flow) {
  const Capabilities& offered = model.subnet.survey.capabilities;
  return plan::can_throttle(offered[contention.flows[flow].port]) &&
         std::ranges::any_of(contention.senders[flow].uses, [&](const plan::Sender::Use& use) {
           return offered[contention.roots[use.link].port].cc;
         });
}

// Acts on the senders' pooled evidence if it lies outside the dead band: `least_error`, or `sigmas` times
// what the count of marks leaves to chance.
void correct(std::span<SenderMemory* const> senders, double least_error, double sigmas) {
  constexpr double ample_marks = 2e5;  // beyond this, a long calm would hide a change
  Evidence pooled;
  for (const SenderMemory* sender : senders) pooled += sender->evidence;
  if (pooled.marks <= 0) return;
  const double error = std::log(pooled.measured / pooled.expected);
  const bool real = std::abs(error) > std::max(least_error, sigmas / std::sqrt(pooled.marks));
  for (SenderMemory* sender : senders) {
    if (real) sender->gain = std::clamp(sender->gain * std::exp(-0.7 * error), least_gain, most_gain);
    if (real || pooled.marks > ample_marks) sender->evidence = {};
  }
}

}  // namespace

void judge_demand(const Deployment& model, const Readings& readings, const Contention& contention,
                  std::span<SenderMemory* const> memories) {
  std::vector<double> going(contention.roots.size());
  for (std::size_t root = 0; root < going.size(); ++root) {
    const bool full = contention.roots[root].filled.value_or(1) > 0.8;
    going[root] = full ? going_rate(contention, root, memories) : 1;
  }

  for (std::size_t index = 0; index < memories.size(); ++index) {
    const Flow& flow = contention.flows[index];
    const plan::Sender& sender = contention.senders[index];
    SenderMemory& memory = *memories[index];
    const std::optional<bool> waiting = readings.waiting(flow.port);
    const bool new_or_growing = flow.gbps > 1.15 * memory.last_gbps;
    const bool at_its_limit = flow.gbps > std::min(0.93 * sender.demand, 0.88 * memory.allowance);
    const bool between_bursts = readings.restless(flow.port) && contention.meets_bursts(index);
    const bool throttled = cc_reaches(model, contention, index);
    // Timers are only weights: those for everyone busy serve a burst at once, and cost nothing between two.
    const bool untested = memory.offer <= 0 || new_or_growing || contention.meets_bursts(index);
    if (waiting.value_or(false) || at_its_limit || between_bursts || (throttled && untested)) {
      memory.wants_more = true;
    } else if (sender.uses.empty()) {
      memory.wants_more = false;
    } else if (!throttled) {
      // A port in several tenants queues for its own link without waiting for credits.
      memory.wants_more =
          !waiting.has_value() || contention.roots[sender.uses.front().link].port == flow.port;
    } else if (readings.fresh(flow.port)) {
      double expected = 1;
      for (const plan::Sender::Use& use : sender.uses) expected = std::min(expected, going[use.link]);
      // A sender whose gain has run out was offered more and did not take it.
      const double slack = memory.gain >= most_gain ? 0.03 : 0.2;
      const double scatter = 1 / std::sqrt(marks_a_period(memory, readings));
      // One whose gain is too low cannot take its offer.
      expected *= std::min(1.0, memory.gain);
      memory.wants_more = part_of_offer(flow, memory) > expected * std::exp(-slack - 3 * scatter);
    }
    memory.last_gbps = flow.gbps;
  }
}

void adjust_gains(const Deployment& model, const Readings& readings, const Contention& contention,
                  std::span<SenderMemory* const> memories) {
  // Only senders that meet the same marks can be compared: same bottleneck, same lanes.
  std::map<std::pair<std::size_t, unsigned long>, std::vector<std::size_t>> groups;
  for (std::size_t index = 0; index < memories.size(); ++index) {
    const Flow& flow = contention.flows[index];
    SenderMemory& memory = *memories[index];
    const auto bottleneck = contention.grants[index].bottleneck;
    const bool settling = std::exchange(memory.settling, std::max(0, memory.settling - 1)) > 0;
    if (contention.meets_bursts(index)) {
      memory.gain = 1;
      continue;
    }
    if (!bottleneck || !memory.wants_more || memory.offer <= 0 || settling) continue;
    // Under a ceiling or a limit, or behind a blocked link, its timer is not what holds it.
    if (!readings.fresh(flow.port) || memory.ceiling || memory.limited ||
        contention.roots[*bottleneck].blocked)
      continue;
    groups[{*bottleneck, lanes_of(model, flow, contention.roots[*bottleneck].port).to_ulong()}].push_back(
        index);
  }

  for (const auto& [where, group] : groups) {
    Gbps measured = 0;
    Gbps offered = 0;
    for (const std::size_t index : group) {
      measured += contention.flows[index].gbps;
      offered += memories[index]->offer * memories[index]->rounding;
    }
    std::map<TenantId, std::vector<SenderMemory*>> tenants;
    for (const std::size_t index : group) {
      SenderMemory& memory = *memories[index];
      memory.evidence += {contention.flows[index].gbps, memory.offer * memory.rounding * measured / offered,
                          marks_a_period(memory, readings)};
      // Senders are many, so each needs stronger evidence than a tenant if chance is to cause few writes.
      correct(memories.subspan(index, 1), 0.04, 4);
      tenants[contention.flows[index].tenant].push_back(&memory);
    }
    for (const auto& entry : tenants) correct(entry.second, 0.012, 2.4);
  }
}

}  // namespace ibshare::control
