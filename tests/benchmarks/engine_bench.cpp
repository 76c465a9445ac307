// The lab's packet engine. An item is one packet crossing one link.
#include <benchmark/benchmark.h>

#include "lab/engine/engine.hpp"
#include "routing/fat_tree.hpp"

namespace ibshare::lab {
namespace {

Engine engine_on(const routing::FatTreeShape& shape) {
  const Fabric fabric = routing::fat_tree(shape).value();
  return {fabric, balanced_shortest_paths(fabric), {}, 1};
}

void count_hops(benchmark::State& state, Engine& engine) {
  constexpr Picos slice = 20'000'000;
  engine.run_until(5 * slice);
  const std::uint64_t before = engine.totals().hops;
  for ([[maybe_unused]] const auto round : state) engine.run_until(engine.now() + slice);
  state.SetItemsProcessed(static_cast<std::int64_t>(engine.totals().hops - before));
}

// 24 senders on three lanes share one link under congestion control, as in a typical scenario.
void engine_incast(benchmark::State& state) {
  Engine engine = engine_on({.levels = 2, .radix = 8});
  const std::vector<PortId> hosts = engine.fabric().host_ports();
  Throttling cc{.by_sl = true, .limit = 127};
  for (std::uint16_t i = 0; i < 128; ++i) cc.table.push_back({3, static_cast<std::uint16_t>(i * i / 8)});
  cc.reactions.fill({.timer = 80, .increase = 1});
  for (const NodeId node : engine.fabric().switches())
    engine.set_marking(node, {.threshold = 15, .marking_rate = 4});
  for (std::size_t i = 1; i <= 24; ++i) {
    engine.set_throttling(hosts[i], cc);
    engine.add_flow({.from = hosts[i], .to = hosts[0], .sl = static_cast<Sl>(1 + i % 3)});
  }
  count_hops(state, engine);
}
BENCHMARK(engine_incast);

// Every host sends at line rate to the one half a fabric away. The argument is the number of hosts.
void engine_all_busy(benchmark::State& state) {
  Engine engine = engine_on(
      {.levels = state.range(0) > 648 ? 3 : 2, .radix = 36, .hosts = static_cast<int>(state.range(0))});
  const std::vector<PortId> hosts = engine.fabric().host_ports();
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    engine.add_flow({.from = hosts[i], .to = hosts[(i + hosts.size() / 2) % hosts.size()]});
  }
  count_hops(state, engine);
}
BENCHMARK(engine_all_busy)->Arg(648)->Arg(11'664);

}  // namespace
}  // namespace ibshare::lab
