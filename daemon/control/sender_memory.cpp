#include "control/sender_memory.hpp"

namespace ibshare::control {

std::vector<SenderMemory*> recall(std::span<const Flow> flows, SenderMemories& memories,
                                  const policy::Policy& policy, int periods) {
  auto entry = memories.begin();
  // An idle sender keeps its timer for a while, in case it comes back to the same company. A guaranteed one
  // may come back to any.
  const auto pass_idle = [&] {
    SenderMemory& memory = entry->second;
    memory = {.timer = memory.timer, .periods_uncontended = memory.periods_uncontended + periods};
    const bool kept = memory.timer && memory.periods_uncontended <= periods_until_rest &&
                      !policy.tenants[entry->first.second].guaranteed();
    entry = kept ? std::next(entry) : memories.erase(entry);
  };
  std::vector<SenderMemory*> out;
  out.reserve(flows.size());
  // Both are in order of key, so one pass merges them.
  for (const Flow& flow : flows) {
    while (entry != memories.end() && entry->first < flow.key()) pass_idle();
    entry = memories.try_emplace(entry, flow.key());
    SenderMemory& memory = (entry++)->second;
    if (memory.timer) memory.periods_uncontended += periods;
    if (memory.timer && memory.periods_uncontended > periods_until_rest) memory = {};
    out.push_back(&memory);
  }
  while (entry != memories.end()) pass_idle();
  return out;
}

}  // namespace ibshare::control
