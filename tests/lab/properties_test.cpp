#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "routing/fat_tree.hpp"
#include "tests/lab/bench.hpp"

namespace ibshare::lab {
namespace {

int draw(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

Subnet drawn_tree() {
  const LinkType link{4, static_cast<Speed>(draw(raw(Speed::qdr), raw(Speed::ndr)))};
  const Fabric fabric = routing::fat_tree({.levels = draw(2, 3), .radix = 4, .link = link}).value();
  return {fabric, balanced_shortest_paths(fabric)};
}

// Any tables in which every lane has weight, and congestion control on or off.
void draw_settings(Engine& engine, Random& random) {
  for (const PortId id : engine.fabric().ports().ids()) {
    const int lanes = engine.port(id).lane_count;
    ArbiterEntries low;
    for (int i = 0; i < arbiter_entries; ++i) {
      low[i] = {static_cast<std::uint8_t>(i % lanes), static_cast<std::uint8_t>(1 + random.below(255))};
    }
    LaneMap map;
    for (int sl = 0; sl < 16; ++sl) map.set(sl, static_cast<int>(random.below(lanes)));
    engine.set_arbiter_table(id, false, low);
    engine.set_high_limit(id, static_cast<std::uint8_t>(random.below(256)));
    engine.set_lane_map(id, std::nullopt, map);
  }
  if (draw(0, 1) == 0) return;
  Throttling cc{.by_sl = draw(0, 1) == 1, .table = {{0, 0}, {1, 1}, {0, 3}, {0, 9}}, .limit = 3};
  cc.reactions.fill({.timer = 10, .increase = 1});
  for (const PortId host : engine.fabric().host_ports()) engine.set_throttling(host, cc);
  for (const NodeId node : engine.fabric().switches()) engine.set_marking(node, {.threshold = 15});
}

// Random traffic with hot spots, run until it has all drained.
void check_nothing_is_lost(SwitchKind switches) {
  const Subnet subnet = drawn_tree();
  const std::vector<PortId> hosts = subnet.fabric.host_ports();
  const Hardware hardware{.lanes = 1 << draw(0, 3),
                          .arbiter = static_cast<ArbiterKind>(draw(0, 1)),
                          .cct = static_cast<CctKind>(draw(0, 1)),
                          .switches = switches,
                          .buffer_bytes = 1024 * draw(16, 128),
                          .congested_flow_queues = draw(0, 8),
                          .link_delay = Duration(draw(0, 1000)),
                          .drain = {{hosts[1], draw(5, 50)}}};
  Bench bench(hardware, subnet, draw(0, 1'000'000));
  Engine& engine = bench.engine;
  Random random(draw(0, 1'000'000));
  draw_settings(engine, random);
  const auto any_of = [&](std::size_t count) {
    return hosts[random.below(static_cast<std::int64_t>(count))];
  };
  for (int flows = draw(1, 40); flows > 0;) {
    const PortId from = any_of(hosts.size());
    const PortId to = any_of(flows % 2 == 0 ? 3 : hosts.size());
    if (from == to) continue;
    bench.flow(from, to,
               {.sl = static_cast<Sl>(random.below(16)),
                .rate = static_cast<double>(random.below(3)) * 15,
                .qps = static_cast<int>(1 + random.below(3)),
                .mtu = 256 << random.below(5),
                .start = random.below(40'000'000),
                .stop = 100'000'000 + random.below(60'000'000)});
    --flows;
  }
  engine.run_until(picos(std::chrono::seconds(1)));

  const Totals& totals = engine.totals();
  RC_ASSERT(engine.idle());
  RC_ASSERT(totals.injected > 0U);
  RC_ASSERT(totals.delivered == totals.injected);
  RC_ASSERT(totals.reordered == 0U);
  RC_ASSERT(engine.queues_in_use() == 0U);
  RC_ASSERT(engine.peak_buffer_bytes() <= hardware.buffer_bytes);
  for (const PortId id : subnet.fabric.ports().ids()) {
    if (!subnet.fabric[id].linked()) continue;
    RC_ASSERT(engine.traffic(id).xmit_bytes == engine.traffic(subnet.fabric[id].peer).rcv_bytes);
    for (const LaneState& lane : engine.port(id).lanes) {
      RC_ASSERT(lane.credits == hardware.buffer_bytes / block_bytes);
      RC_ASSERT(lane.held == 0);
    }
  }
}

RC_GTEST_PROP(Conservation, InfinibandKeepsPacketsCreditsAndOrder, ()) {
  check_nothing_is_lost(SwitchKind::infiniband);
}
RC_GTEST_PROP(Conservation, FbicmKeepsThemAndFreesEveryQueue, ()) {
  check_nothing_is_lost(SwitchKind::fbicm);
}
RC_GTEST_PROP(Conservation, TelemetryKeepsThem, ()) { check_nothing_is_lost(SwitchKind::telemetry); }
RC_GTEST_PROP(Conservation, PauseKeepsThem, ()) { check_nothing_is_lost(SwitchKind::pause); }

}  // namespace
}  // namespace ibshare::lab
