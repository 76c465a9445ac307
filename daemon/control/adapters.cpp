#include "control/adapters.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "control/caps.hpp"

namespace ibshare::control {

void AdapterTuner::follow_cap(const Deployment& model, const Flow& flow, Gbps limit, bool replanned) {
  const Gbps line = model.subnet.fabric[flow.port].link.gbps();
  const Gbps resting = model.plan.tenants[flow.tenant].resting_cap;
  if (resting >= line || flow.served || !model.plan.settings.adapters[flow.port]) return;
  Cap& cap =
      caps_.try_emplace(flow.key(), Cap{resting, plan::safe_cap_delay(resting, line), replanned, resting})
          .first->second;
  // The period after a write is partly under the old delay.
  const bool unsettled = replanned || std::exchange(cap.just_changed, false);
  if (std::abs(limit / cap.limit - 1) > 0.02) {
    cap = {limit, limit >= line ? 0 : std::max(1.0, cap.delay) * cap.limit / limit, true, resting};
  } else if (!unsettled && limit < line && (!flow.doubt || flow.doubt->least > limit)) {
    const double next = next_cap_delay(cap.delay, flow.range().least, limit, line);
    cap = {limit, next, next != cap.delay, resting};
  }
}

// A ceiling errs on the high side, unlike a cap: the delay is taken for a gap until the port shows otherwise.
AdapterTuner::Trim AdapterTuner::next_trim(const Deployment& model, const Readings& readings,
                                           const Flow& flow, Gbps ceiling, bool replanned) {
  const Gbps full = flow.limiters() * model.subnet.fabric[flow.port].link.gbps();
  const auto found = trims_.find(flow.key());
  const Trim before = found == trims_.end() ? Trim{.just_changed = true} : found->second;
  if (!replanned && !before.just_changed && readings.fresh(flow.port) &&
      flow.gbps > 1.01 * full / (before.delay + 1)) {
    takes_intervals_.insert(flow.port);
  }
  if (std::abs(ceiling - before.ceiling) < 0.01 * ceiling) ceiling = before.ceiling;
  const double gap = takes_intervals_.contains(flow.port) ? 0 : 1;
  const double delay = std::max(0.0, std::floor((full / ceiling - gap) * 8) / 8);
  return {ceiling, delay, delay != before.delay || (replanned && before.just_changed)};
}

void AdapterTuner::tune(const Deployment& model, const Readings& readings, const Contention& contention,
                        const SenderMemories& memories, Adjustments& out) {
  for (std::size_t index = 0; index < contention.flows.size(); ++index) {
    const Flow& flow = contention.flows[index];
    if (contention.replanned || readings.fresh(flow.port))
      follow_cap(model, flow, contention.allowances[index], contention.replanned);
  }
  // A port that stops gives back its part of a `max`.
  std::erase_if(caps_, [&](const auto& entry) {
    return entry.second.limit > entry.second.resting &&
           !std::ranges::binary_search(contention.flows, entry.first, {}, &Flow::key);
  });
  std::map<Flow::Key, Trim> trims;
  for (const auto& [key, memory] : memories) {
    if (!memory.ceiling || memory.limited) continue;
    const Flow& flow = *std::ranges::lower_bound(contention.flows, key, {}, &Flow::key);
    trims[key] = next_trim(model, readings, flow, *memory.ceiling, contention.replanned);
  }
  trims_ = std::move(trims);
  update_settings(model, memories, out);
}

void AdapterTuner::carry(const Renumbering& ids) {
  ids.carry(caps_, trims_, takes_intervals_, changed_);
  std::erase_if(caps_, [&](const auto& entry) {
    return entry.second.resting != ids.after.plan.tenants[entry.first.second].resting_cap;
  });
}

Adjustments AdapterTuner::caps_alone(const Deployment& model) && {
  Adjustments out;
  trims_.clear();
  std::erase_if(caps_, [](const auto& entry) { return entry.second.limit != entry.second.resting; });
  update_settings(model, {}, out);
  return out;
}

void AdapterTuner::update_settings(const Deployment& model, const SenderMemories& memories,
                                   Adjustments& out) {
  std::vector<PortId> ports;
  ports.reserve(caps_.size() + changed_.size());
  for (const auto& entry : caps_) ports.push_back(entry.first.first);
  for (const auto& [key, memory] : memories) {
    if (memory.timer || trims_.contains(key)) ports.push_back(key.first);
  }
  for (const auto& entry : changed_) ports.push_back(entry.first);
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());

  for (const PortId port : ports) {
    const std::vector<TenantId> tenants = model.members.senders(port);
    const auto resting = plan::resting_throttles(model, port);
    std::vector<plan::Throttle> throttles = resting;
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      const Flow::Key key{port, tenants[i]};
      if (const auto memory = memories.find(key); memory != memories.end()) {
        throttles[i].timer = memory->second.timer.value_or(throttles[i].timer);
      }
      if (const auto cap = caps_.find(key); cap != caps_.end()) throttles[i].least_delay = cap->second.delay;
      if (const auto trim = trims_.find(key); trim != trims_.end()) {
        throttles[i].least_delay = std::max(throttles[i].least_delay, trim->second.delay);
      }
    }
    if (throttles == resting) {
      changed_.erase(port);
      continue;
    }
    Changed& changed = changed_[port];
    if (changed.throttles != throttles) {
      const std::size_t entries = model.subnet.offer(port).cc_table_entries;
      changed = {throttles, std::make_shared<const AdapterCc>(builder_.build(throttles, entries))};
    }
    out.adapters.emplace_back(port, changed.settings);
  }
}

}  // namespace ibshare::control
