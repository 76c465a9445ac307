#include "estimate/roots.hpp"

#include <algorithm>

namespace ibshare::estimate {
namespace {

constexpr double full = 0.93;
constexpr double nearly_full = 0.75;
// Guessed routes can put half of a link's load elsewhere.
constexpr double well_used = 0.4;
// A link stays a root this long without evidence, because its senders need time to climb after one leaves.
constexpr int periods_held = 3;

}  // namespace

void RootFinder::update(const Deployment& model, const Sweep& sweep, const Readings& readings,
                        std::span<const Flow> flows) {
  const Fabric& fabric = model.subnet.fabric;
  loads_.assign(fabric.ports().size(), 0);
  ByPort<std::uint8_t> users(fabric.ports().size());  // those sure to cross it, counted to two
  ByPort<bool> has_waiting_sender(fabric.ports().size());
  std::vector<PortId> used;
  for (const Flow& flow : flows) {
    const bool waits = readings.waiting(flow.port).value_or(false);
    for (const Flow::Hop& hop : flow.hops) {
      if (hop.fraction <= 0) continue;
      if (loads_[hop.port] == 0) used.push_back(hop.port);
      if (hop.fraction > 0.9 && users[hop.port] < 2) ++users[hop.port];
      loads_[hop.port] += flow.gbps * hop.fraction;
      if (waits) has_waiting_sender[hop.port] = true;
    }
  }

  for (auto& entry : held_) ++entry.second.quiet_periods;
  for (const CongestionLog& log : sweep.logs) {
    for (const PortId port : log.marking_ports) {
      if (raw(port) >= loads_.size() || !fabric[port].linked()) continue;
      held_.try_emplace(port, Root{port, fabric[port].link.gbps()}).first->second.quiet_periods = 0;
    }
  }

  suspects_.clear();
  for (const PortId port : used) {
    const Gbps line = fabric[port].link.gbps();
    const bool on_switch = fabric.node_of(port).is_switch();
    const bool to_host = on_switch && !fabric.node_of(fabric[port].peer).is_switch();
    const bool shared = users[port] > 1;
    // Unread, a port that the estimate calls full is believed only if something waits for it.
    const bool believed = readings.fresh(port) || has_waiting_sender[port];
    const bool near_its_limit = has_waiting_sender[port] ? loads_[port] > well_used * line
                                                         : shared && loads_[port] > nearly_full * line;
    if (on_switch && (near_its_limit || (to_host && has_waiting_sender[port]))) {
      suspects_.push_back(port);
    }
    if (readings.fresh(port)) loads_[port] = *readings.xmit(port);
    if (loads_[port] > full * line) {
      if (believed && (shared || has_waiting_sender[port])) held_[port] = {{port, line}};
    } else if (to_host && readings.waiting(port).value_or(false) && loads_[port] >= idle_gbps) {
      held_[port] = {{port, loads_[port], true}};
    } else if (held_.contains(port) && readings.waiting(port).has_value()) {
      const bool blocked = on_switch && *readings.waiting(port) && loads_[port] < 0.9 * line;
      held_[port].root = {.port = port, .capacity = line, .blocked = blocked};
    }
  }
  for (const PortId port : readings.read_now()) {
    if (readings.fresh(port)) loads_[port] = *readings.xmit(port);
  }

  std::ranges::stable_partition(suspects_, [&](PortId port) -> bool { return has_waiting_sender[port]; });
  std::erase_if(held_, [](const auto& entry) { return entry.second.quiet_periods > periods_held; });
  find_bursts(fabric, readings);
}

// One or two such periods follow any sender's leaving. Once the loop allows for bursts the gaps close, so
// only trying again shows whether they have ended; a link that stays quite full is tried sooner.
void RootFinder::find_bursts(const Fabric& fabric, const Readings& readings) {
  constexpr int periods_until_retry = 200;
  std::erase_if(gaps_, [&](const auto& entry) { return !held_.contains(entry.first); });
  for (auto& [port, held] : held_) {
    if (!readings.fresh(port) || held.root.slow_receiver) continue;
    const double filled = loads_[port] / fabric[port].link.gbps();
    Gaps& gaps = gaps_[port];
    gaps.lately <<= 1;
    gaps.lately[0] = held.quiet_periods == 0 && filled < 0.88 && !readings.waiting(port).value_or(false);
    gaps.periods_left = gaps.lately.count() >= 3 ? periods_until_retry
                                                 : std::max(0, gaps.periods_left - (filled > 0.98 ? 20 : 1));
    held.root.bursty = gaps.periods_left > 0;
  }
}

void RootFinder::carry(const Renumbering& ids) {
  ids.carry(held_, gaps_, loads_, suspects_);
  for (auto& [port, held] : held_) held.root.port = port;
}

std::vector<Root> RootFinder::roots() const {
  std::vector<Root> roots;
  roots.reserve(held_.size());
  for (const auto& entry : held_) roots.push_back(entry.second.root);
  return roots;
}

}  // namespace ibshare::estimate
