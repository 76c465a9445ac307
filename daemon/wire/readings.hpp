#pragma once

#include "collect/collector.hpp"
#include "wire/messages.hpp"

namespace ibshare::wire {

inline mad::Keys keys_of(const Collect& orders) {
  mad::Keys keys{.cc_key = mad::Key{orders.cc_key}};
  for (const auto& [port, key] : orders.cc_keys) keys.cc_key_by_port[port] = mad::Key{key};
  return keys;
}

// One sweep as ordered, with what it cost. The collector must run on this engine, and know the fabric.
inline Readings take_readings(const Collect& orders, collect::Collector& collector,
                              const mad::Engine& engine) {
  // A slow device may hold a sweep for one timeout, and never for more than the collector would allow.
  const Duration patience = std::min(orders.pace.timeout, collect::CollectorOptions().patience);
  collector.set_options(
      {.cc = orders.cc, .clear_wait_counters = orders.clear_wait_counters, .patience = patience});
  const mad::Counts before = engine.counts();
  const TimePoint start = engine.now();
  return {orders.serial, collector.sweep(orders.watch), engine.counts().sent - before.sent,
          engine.counts().timeouts - before.timeouts, engine.now() - start};
}

}  // namespace ibshare::wire
