#include "lab/engine/engine.hpp"

#include <gtest/gtest.h>

#include "tests/lab/bench.hpp"

namespace ibshare::lab {
namespace {

using namespace std::chrono_literals;

Throttling fixed_delay(Delay delay, bool by_sl) { return {.by_sl = by_sl, .table = {delay}}; }

// Entry i delays by i / 8 packet times.
Throttling linear_table(std::uint16_t timer) {
  Throttling cc{.by_sl = true, .limit = 127};
  for (std::uint16_t i = 0; i < 128; ++i) cc.table.push_back({3, i});
  cc.reactions.fill({.timer = timer, .increase = 1});
  return cc;
}

TEST(Engine, FillsALinkAndCountsHeaders) {
  Bench bench;
  bench.flow("l01", "r01");
  EXPECT_NEAR(bench.rates(1ms)[0], 100, 0.1);
  const Traffic& trunk = bench.engine.traffic(bench.port("sw-l"));
  EXPECT_EQ(trunk.xmit_bytes, trunk.xmit_packets * 4122);
  EXPECT_EQ(trunk.wait, 0);
}

TEST(Engine, WaitsOnlyWhereCreditsRunOut) {
  Bench bench;
  bench.flow("l01", "r01");
  bench.flow("l02", "r02");
  EXPECT_THAT(bench.rates(2ms), near({50, 50}, 0.1));
  const auto waited = static_cast<double>(bench.engine.traffic(bench.port("l01")).wait);
  EXPECT_NEAR(waited / static_cast<double>(bench.engine.now()), 0.5, 0.02);
  EXPECT_EQ(bench.engine.traffic(bench.port("sw-l")).wait, 0);
}

TEST(Engine, WholePacketArbiterRoundsWeightsUpAndDeficitDoesNot) {
  for (const auto& [kind, first] :
       {std::pair(ArbiterKind::whole_packet, 50.0), {ArbiterKind::deficit, 25.0}}) {
    Bench bench({.arbiter = kind});
    bench.engine.set_arbiter_table(bench.port("sw-l"), false, {{{1, 10}, {2, 30}}});
    bench.flow("l01", "r01", {.sl = Sl{1}});
    bench.flow("l02", "r02", {.sl = Sl{2}});
    EXPECT_THAT(bench.rates(1ms), near({first, 100 - first}, 0.2));
  }
}

TEST(Engine, HighTableYieldsOnePacketAfterItsLimit) {
  for (const auto& [limit, high] : {std::pair(0, 50.0), {3, 75.0}, {255, 100.0}}) {
    Bench bench;
    bench.engine.set_high_limit(bench.port("sw-l"), limit);
    bench.engine.set_arbiter_table(bench.port("sw-l"), false, {{{1, 64}}});
    bench.flow("l01", "r01", {.sl = Sl{0}});
    bench.flow("l02", "r02", {.sl = Sl{0}});
    bench.flow("l03", "r03", {.sl = Sl{1}});
    EXPECT_NEAR(bench.rates(1ms)[2], 100 - high, 0.2) << "limit " << limit;
  }
}

TEST(Engine, ReportsALanesWorstWait) {
  Bench bench;
  bench.engine.set_arbiter_table(bench.port("sw-l"), false, {{{1, 64}, {2, 192}}});
  bench.flow("l01", "r01", {.sl = Sl{1}});
  bench.flow("l02", "r02", {.sl = Sl{2}});
  bench.rates(1ms);
  EXPECT_EQ(bench.engine.port(bench.port("sw-l")).worst_passed[1], 3 * 4122);
  EXPECT_EQ(bench.engine.port(bench.port("sw-l")).worst_passed[2], 4122);
}

TEST(Engine, Vl15DropsOnlyItsInputsPackets) {
  Bench bench;
  const unsigned input = bench.fabric()[bench.fabric()[bench.port("l01")].peer].number;
  bench.engine.set_lane_map(bench.port("sw-l"), input, {~std::uint64_t{0}});
  bench.flow("l01", "r01");
  bench.flow("l02", "r02");
  EXPECT_THAT(bench.rates(1ms), near({0, 100}, 0.1));
  EXPECT_GT(bench.engine.traffic(bench.port("sw-l")).discards, 3000);
}

TEST(Engine, ATableEntryIsAGapOrAnInterval) {
  for (const auto& [kind, rate] : {std::pair(CctKind::gap, 20.0), {CctKind::interval, 25.0}}) {
    Bench bench({.cct = kind});
    bench.engine.set_throttling(bench.port("l01"), fixed_delay({1, 8}, true));
    bench.flow("l01", "r01", {.qps = 2});
    EXPECT_NEAR(bench.rates(2ms)[0], rate, 0.1);
    EXPECT_EQ(bench.engine.traffic(bench.port("l01")).wait, 0);
  }
}

TEST(Engine, EachQueuePairHasItsOwnLimiterWithoutSlControl) {
  Bench bench;
  bench.engine.set_throttling(bench.port("l01"), fixed_delay({0, 9}, false));
  bench.flow("l01", "r01", {.qps = 3});
  EXPECT_NEAR(bench.rates(2ms)[0], 30, 0.1);
}

TEST(Engine, RatesAreInverseToTimers) {
  Bench bench({.lanes = 1});
  bench.engine.set_marking(bench.node("sw-l"), {.threshold = 15, .marking_rate = 10});
  bench.engine.set_throttling(bench.port("l01"), linear_table(15));
  bench.engine.set_throttling(bench.port("l02"), linear_table(30));
  bench.flow("l01", "r01");
  bench.flow("l02", "r02");
  const std::vector<Gbps> rates = bench.rates(30ms);
  EXPECT_NEAR(rates[0] / rates[1], 2, 0.15);
}

TEST(Engine, AVictimMarksOnlyIfItIsInTheMask) {
  for (const bool masked : {false, true}) {
    Bench bench({.drain = {{testing::port_of(testing::dumbbell(4).fabric, "r01"), 10}}});
    bench.flow("l01", "r01");
    EXPECT_NEAR(bench.rates(1ms)[0], 10, 0.1);
    Marking marking{.threshold = 15};
    marking.victim_mask[1] = masked;
    bench.engine.set_marking(bench.node("sw-l"), marking);
    bench.rates(1ms);
    EXPECT_EQ(bench.engine.totals().marked > 0, masked);
  }
}

TEST(Engine, ALimitedFlowCatchesUpOnAMillisecondAtMost) {
  Bench bench;
  bench.flow("l01", "r01", {.rate = 10});
  bench.engine.set_link(bench.port("l01"), false);
  bench.engine.run_until(picos(5ms));
  bench.engine.set_link(bench.port("l01"), true);
  bench.engine.run_until(picos(10ms));
  EXPECT_NEAR(static_cast<double>(bench.engine.delivered_bytes(0)) * 8 / 10e6, 6, 0.05);  // ms at 10 Gb/s
}

TEST(Engine, AnOnOffFlowRestsAndStops) {
  Bench bench;
  bench.flow("l01", "r01", {.rate = 40, .stop = picos(8ms), .on = picos(1ms), .off = picos(3ms)});
  bench.engine.run_until(picos(20ms));
  EXPECT_NEAR(static_cast<double>(bench.engine.delivered_bytes(0)) * 8 / 40e6, 2, 0.01);  // ms at 40 Gb/s
  EXPECT_TRUE(bench.engine.idle());
}

TEST(EventQueue, KeepsTimeOrderAcrossItsHorizon) {
  EventQueue queue;
  Random random(7);
  for (int i = 0; i < 5000; ++i) queue.schedule({.at = random.below(100'000) * 4096});
  std::vector<Picos> times;
  for (Picos end = 0; !queue.empty(); end += 1'234'567) {
    queue.run_until(
        end,
        [&](const Event& event) {
          times.push_back(event.at);
          if (event.item == 0) queue.schedule({.at = event.at + random.below(5000) * 4096, .item = 1});
        },
        [](const Event&, int) {});
  }
  EXPECT_EQ(times.size(), 10'000);
  EXPECT_TRUE(std::ranges::is_sorted(times));
}

}  // namespace
}  // namespace ibshare::lab
