#include "estimate/roots.hpp"

#include <algorithm>

#include "estimate/bundles.hpp"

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
  ByPort<bool> has_restless_sender(fabric.ports().size());
  std::vector<PortId> used;
  for (const Flow& flow : flows) {
    const bool waits = readings.waiting(flow.port).value_or(false);
    for (const Flow::Hop& hop : flow.hops) {
      if (readings.restless(flow.port) && hop.fraction > 0.02) has_restless_sender[hop.port] = true;
      if (flow.gbps * hop.fraction <= 0) continue;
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
      const PortId bundle = bundle_of(model, port);
      const Root root{bundle, read_bundle(model, readings, bundle).capacity};
      held_.try_emplace(bundle, root).first->second.quiet_periods = 0;
    }
  }

  suspects_.clear();
  for (const PortId port : used) {
    const auto [line, measured, waiting] = read_bundle(model, readings, port);
    const bool on_switch = fabric.node_of(port).is_switch();
    const bool to_host = on_switch && !fabric.node_of(fabric[port].peer).is_switch();
    const bool shared = users[port] > 1;
    // Unread, a port that the estimate calls full is believed only if something waits for it.
    const bool believed = measured || has_waiting_sender[port];
    const bool near_its_limit = has_waiting_sender[port] ? loads_[port] > well_used * line
                                                         : shared && loads_[port] > nearly_full * line;
    if (on_switch && (near_its_limit || (to_host && has_waiting_sender[port]))) {
      suspects_.push_back(port);
    }
    if (measured) loads_[port] = *measured;
    if (loads_[port] > full * line) {
      if (believed && (shared || has_waiting_sender[port])) held_[port] = {{port, line}};
    } else if (to_host && waiting.value_or(false) && loads_[port] >= idle_gbps) {
      held_[port] = {{port, loads_[port], true}};
    } else if (held_.contains(port) && waiting.has_value()) {
      const bool blocked = on_switch && *waiting && loads_[port] < 0.9 * line;
      held_[port].root = {.port = port, .capacity = line, .blocked = blocked};
    }
    const double filled = loads_[port] / line;
    for (const PortId each : ports_of(model, port)) loads_[each] = filled * fabric[each].link.gbps();
  }
  for (const PortId port : readings.read_now()) {
    if (readings.fresh(port)) loads_[port] = *readings.xmit(port);
  }

  std::ranges::stable_partition(suspects_, [&](PortId port) -> bool { return has_waiting_sender[port]; });
  find_brief_queues(model, readings, flows);
  std::erase_if(held_, [](const auto& entry) { return entry.second.quiet_periods > periods_held; });
  find_bursts(model, readings, has_restless_sender);
}

// A sender that waits, though no link on its way is full or waits, has met a link that is full now and then.
void RootFinder::find_brief_queues(const Deployment& model, const Readings& readings,
                                   std::span<const Flow> flows) {
  for (const Flow& flow : flows) {
    if (!readings.waiting(flow.port).value_or(false)) continue;
    std::pair<double, PortId> fullest{0, no_port};
    for (const Flow::Hop& hop : std::span(flow.hops).subspan(1)) {
      const auto [capacity, gbps, waiting] = read_bundle(model, readings, hop.port);
      const double filled = loads_[hop.port] / model.subnet.fabric[hop.port].link.gbps();
      fullest = std::max(fullest, {waiting.value_or(false) ? 1 : gbps ? *gbps / capacity : filled, hop.port});
    }
    const auto [filled, port] = fullest;
    if (filled > well_used && filled < full)
      held_[port] = {{port, read_bundle(model, readings, port).capacity}, 0, true};
  }
}

// One or two such periods follow any sender's leaving. Once the loop allows for bursts the gaps close, so
// only trying again shows whether they have ended; under CC, a link that stays quite full is tried sooner.
void RootFinder::find_bursts(const Deployment& model, const Readings& readings,
                             const ByPort<bool>& restless) {
  constexpr int periods_until_retry = 200;
  std::erase_if(gaps_, [&](const auto& entry) { return !held_.contains(entry.first); });
  for (auto& [port, held] : held_) {
    const BundleReading reading = read_bundle(model, readings, port);
    held.root.waiting = reading.waiting.value_or(false);
    held.root.filled = reading.gbps ? std::optional(*reading.gbps / held.root.capacity) : std::nullopt;
    if (!reading.gbps || held.root.slow_receiver) continue;
    const double filled = *held.root.filled;
    Gaps& gaps = gaps_[port];
    gaps.lately <<= 1;
    // Without marks, a queue may show only every other period: limits close on it, and open on the gap.
    const bool queued = held.quiet_periods <= (model.subnet.offer(port).cc ? 0 : 1);
    gaps.lately[0] = queued && (filled < 0.88 || held.queued_briefly) && !held.root.waiting;
    held.queued_briefly = false;
    const bool may_have_ended = filled > 0.98 && model.subnet.offer(port).cc;
    gaps.periods_left = gaps.lately.count() >= 3 ? periods_until_retry
                                                 : std::max(0, gaps.periods_left - (may_have_ended ? 20 : 1));
    held.root.bursty = gaps.periods_left > 0 || restless[port];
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
