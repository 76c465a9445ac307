#include "control/adapters.hpp"

#include <algorithm>
#include <utility>

#include "control/caps.hpp"

namespace ibshare::control {

void AdapterTuner::follow_cap(const Model& model, const Flow& flow) {
  const Gbps line = model.subnet.fabric[flow.port].link.gbps();
  const Gbps limit = model.plan.tenants[flow.tenant].cap;
  if (limit >= line) return;
  Cap& cap = caps_.try_emplace(flow.key(), Cap{plan::safe_cap_delay(limit, line)}).first->second;
  // The period after a write is partly under the old delay.
  if (std::exchange(cap.just_changed, false)) return;
  const double next = next_cap_delay(cap.delay, flow.gbps, limit, line);
  cap = {next, next != cap.delay};
}

void AdapterTuner::tune(const Model& model, const Readings& readings, std::span<const Flow> flows,
                        const SenderMemories& memories, Settings& settings) {
  std::vector<PortId> ports;
  for (const Flow& flow : flows) {
    if (!model.plan.settings.adapters[flow.port]) continue;
    if (readings.fresh(flow.port)) follow_cap(model, flow);
    if (caps_.contains(flow.key())) ports.push_back(flow.port);
  }
  for (const auto& [key, memory] : memories) {
    if (memory.timer) ports.push_back(key.first);
  }
  for (const auto& entry : changed_) ports.push_back(entry.first);
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());

  for (const PortId port : ports) {
    const std::vector<TenantId>& tenants = model.members.tenants[port];
    const auto resting = plan::resting_throttles(model.plan, tenants, model.subnet.fabric[port].link.gbps());
    std::vector<plan::Throttle> throttles = resting;
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      const Flow::Key key{port, tenants[i]};
      if (const auto memory = memories.find(key); memory != memories.end()) {
        throttles[i].timer = memory->second.timer.value_or(throttles[i].timer);
      }
      if (const auto cap = caps_.find(key); cap != caps_.end()) throttles[i].least_delay = cap->second.delay;
    }
    if (throttles == resting) {
      changed_.erase(port);
      settings.adapters[port] = model.plan.settings.adapters[port];
    } else if (changed_[port] != throttles) {
      const std::size_t entries = model.subnet.capabilities[port].cc_table_entries;
      settings.adapters[port] = std::make_shared<const AdapterCc>(builder_.build(throttles, entries));
      changed_[port] = std::move(throttles);
    }
  }
}

}  // namespace ibshare::control
