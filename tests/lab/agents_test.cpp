// MADs are built here from byte offsets, so that these tests share no layout with the agents.

#include "lab/agents/agents.hpp"

#include <gtest/gtest.h>

#include "lab/runner/virtual_transport.hpp"
#include "tests/lab/bench.hpp"

namespace ibshare::lab {
namespace {

using namespace std::chrono_literals;

struct WireField {
  std::size_t offset;
  std::size_t size;
  std::uint64_t value;
};

std::uint64_t number_at(const Mad& mad, std::size_t offset, std::size_t size) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size; ++i) value = value << 8 | mad[offset + i];
  return value;
}

Mad make_mad(MadClass mad_class, MadMethod method, std::uint16_t attribute,
             std::vector<WireField> fields = {}) {
  Mad mad{1, raw(mad_class), static_cast<std::uint8_t>(mad_class == MadClass::congestion ? 2 : 1),
          raw(method)};
  fields.push_back({16, 2, attribute});
  for (const WireField& field : fields) {
    for (std::size_t i = 0; i < field.size; ++i)
      mad[field.offset + field.size - 1 - i] = field.value >> 8 * i;
  }
  return mad;
}

Mad counters_get(std::uint16_t attribute, std::uint8_t port) {
  return make_mad(MadClass::performance, MadMethod::get, attribute, {{65, 1, port}});
}

constexpr std::uint64_t stuck32 = 0xffffffff;

class AgentsTest : public ::testing::Test {
 protected:
  Bench bench;
  PortId left = bench.fabric()[bench.node("sw-l")].port0;
  PortId host = bench.port("l01");
};

TEST_F(AgentsTest, NarrowCountersStickAndClearOneByOne) {
  Traffic traffic{.xmit_bytes = 5ULL << 32, .rcv_bytes = 400, .wait = 22'000 * 7};
  Agents agents(bench.engine, {}, {}, 1, [&](PortId) { return traffic; });
  EXPECT_EQ(number_at(agents.answer(host, counters_get(0x12, 1)), 88, 4), stuck32);
  EXPECT_EQ(number_at(agents.answer(host, counters_get(0x1d, 1)), 72, 8), 5ULL << 30);
  EXPECT_EQ(number_at(agents.answer(host, counters_get(0x12, 1)), 104, 4), 7);

  agents.answer(host, make_mad(MadClass::performance, MadMethod::set, 0x12, {{65, 1, 1}, {82, 1, 1}}));
  traffic.wait += 22'000 * 2;
  const Mad after = agents.answer(host, counters_get(0x12, 1));
  EXPECT_EQ(number_at(after, 104, 4), 2);
  EXPECT_EQ(number_at(after, 92, 4), 100);
  agents.clear_counters();
  EXPECT_EQ(number_at(agents.answer(host, counters_get(0x1d, 1)), 72, 8), 0);
}

TEST_F(AgentsTest, OneStuckPortPinsTheAllPortsSum) {
  Agents agents(bench.engine, {}, {.stuck = {bench.port("sw-l")}}, 1,
                [](PortId) { return Traffic{.xmit_bytes = 4}; });
  const Mad sum = agents.answer(left, counters_get(0x12, 0xff));
  EXPECT_EQ(number_at(sum, 88, 4), 5);
  EXPECT_EQ(number_at(sum, 104, 4), stuck32);
}

TEST_F(AgentsTest, OptionalCountersAreOffUnlessSet) {
  const auto source = [](PortId) { return Traffic{.xmit_bytes_by_sl = {0, 0, 40}, .wait = 44'000}; };
  Agents plain(bench.engine, {}, {}, 1, source);
  EXPECT_EQ(number_at(plain.answer(host, counters_get(0x36, 1)), 4, 2), 0xc);
  EXPECT_EQ(number_at(plain.answer(host, counters_get(0x1d, 1)), 232, 8), 0);
  Agents rich(bench.engine, {.per_sl_counters = true, .extended_wait = true}, {}, 1, source);
  EXPECT_EQ(number_at(rich.answer(host, counters_get(0x36, 1)), 76, 4), 10);
  EXPECT_EQ(number_at(rich.answer(host, counters_get(0x1d, 1)), 232, 8), 2);
}

TEST_F(AgentsTest, TheLogHoldsTheNewestMarksUntilItIsRead) {
  Agents agents(bench.engine, {}, {}, 1);
  agents.answer(left, make_mad(MadClass::congestion, MadMethod::set, 0x14, {{64, 4, 0x1f}, {132, 1, 0xf0}}));
  bench.flow("l01", "r01", {.sl = Sl{5}});
  bench.flow("l02", "r01", {.sl = Sl{5}});
  bench.rates(100us);
  const Mad get = make_mad(MadClass::congestion, MadMethod::get, 0x13);
  const Mad log = agents.answer(left, get);
  EXPECT_EQ(log[71], 1 << 1) << "the trunk is port 1";
  EXPECT_EQ(number_at(log, 74, 2), raw(bench.fabric()[bench.port("r01")].lid));
  EXPECT_EQ(log[76] >> 4, 5);
  EXPECT_GT(number_at(log, 80, 4), number_at(log, 80 + 14 * 12, 4));
  EXPECT_EQ(number_at(agents.answer(left, get), 68, 8), 0);
}

TEST(LabLimiters, PaceEachSlInTheirOwnUnitOrFailInTheirOwnWay) {
  // Port 1: a share and 20,000 for SL 0, and 10,000 for SL 2.
  const Mad set =
      make_mad(MadClass::subnet, MadMethod::set, 0xff82, {{20, 4, 1}, {64, 4, 0x7ff04e20}, {72, 4, 10'000}});
  const Mad get = make_mad(MadClass::subnet, MadMethod::get, 0xff82, {{20, 4, 1}});
  constexpr Gbps unpaced = 200.0 / 3;  // what OpenSM's default tables give SL 0 beside SL 2
  for (const auto& [kind, unit, status, kept, rate] : {std::tuple(LimiterKind::works, 1.0, 0, true, 20.0),
                                                       {LimiterKind::works, 0.1, 0, true, 2},
                                                       {LimiterKind::works, 2.5, 0, true, 50},
                                                       {LimiterKind::refuses, 1, 0xc, false, unpaced},
                                                       {LimiterKind::inert, 1, 0, true, unpaced},
                                                       {LimiterKind::forgets, 1, 0, false, unpaced}}) {
    Bench bench({.rate_limiters = true, .limiter = kind, .limiter_unit = unit});
    Agents agents(bench.engine, {}, {}, 1);
    const PortId host = bench.port("l01");
    bench.flow("l01", "r01", {.qps = 3});
    bench.flow("l01", "r02", {.sl = Sl{2}});
    EXPECT_EQ(agents.answer(host, make_mad(MadClass::subnet, MadMethod::get, 0xff17, {{20, 4, 4}}))[64], 1);
    EXPECT_EQ(number_at(agents.answer(host, set), 4, 2), status);
    EXPECT_EQ(number_at(agents.answer(host, get), 64, 4), kept ? 0x7ff04e20 : 0);
    EXPECT_THAT(bench.rates(2ms), near({rate, rate / 2}, 0.05));
  }
}

TEST_F(AgentsTest, OptimizedSl2vlSetsEveryInput) {
  const Mad set = make_mad(MadClass::subnet, MadMethod::set, 0x17, {{20, 4, 0x20001}, {64, 1, 0x32}});
  Agents plain(bench.engine, {.optimized_sl2vl = false}, {}, 1);
  EXPECT_EQ(number_at(plain.answer(left, set), 4, 2), 0x1c);
  Agents agents(bench.engine, {}, {}, 1);
  agents.answer(left, set);
  EXPECT_EQ(agents.answer(left, make_mad(MadClass::subnet, MadMethod::get, 0x17, {{20, 4, 0x0301}}))[64],
            0x32);
  EXPECT_EQ(bench.engine.port(bench.port("sw-l")).lane_map_from(2).lane(0), 3);
}

TEST_F(AgentsTest, SetsNeedTheirKeysAndAllRequestsAreCounted) {
  Agents agents(bench.engine, {.m_key = 7, .cc_key = 9}, {.dead = {bench.node("sw-l")}}, 1);
  EXPECT_FALSE(agents.admit(host, make_mad(MadClass::subnet, MadMethod::set, 0x18, {{24, 8, 9}})));
  EXPECT_TRUE(agents.admit(host, make_mad(MadClass::subnet, MadMethod::set, 0x18, {{24, 8, 7}})));
  EXPECT_FALSE(agents.admit(host, make_mad(MadClass::congestion, MadMethod::set, 0x16, {{24, 8, 7}})));
  EXPECT_TRUE(agents.admit(host, make_mad(MadClass::congestion, MadMethod::set, 0x16, {{24, 8, 9}})));
  EXPECT_FALSE(agents.admit(left, counters_get(0x12, 1)));
  EXPECT_EQ(agents.counts().count(), 5);
  EXPECT_EQ(agents.counts().count({.attribute = 0x16, .device = bench.node("l01")}), 2);
}

TEST_F(AgentsTest, ASlowDeviceServesOneRequestAtATime) {
  Agents agents(bench.engine, {}, {.latency = 2ms}, 1);
  EXPECT_EQ(agents.schedule(left, {}).reply, TimePoint(2ms));
  EXPECT_EQ(agents.schedule(left, {}).reply, TimePoint(4ms));
  EXPECT_EQ(agents.schedule(host, {}).reply, TimePoint(2ms));
}

TEST_F(AgentsTest, ARequestActsWhenItIsServed) {
  Agents agents(bench.engine, {}, {.latency = 2ms}, 1);
  VirtualTransport transport(bench.engine, agents);
  const Lid lid = bench.fabric()[host].lid;
  const auto lane_of_sl0 = [&] { return bench.engine.port(host).lane_map.lane(0); };
  transport.send({lid, make_mad(MadClass::subnet, MadMethod::get, 0x17, {})});
  transport.send({lid, make_mad(MadClass::subnet, MadMethod::set, 0x17, {{64, 1, 0x30}})});
  EXPECT_EQ(transport.receive(TimePoint(1ms)), std::nullopt);
  EXPECT_EQ(transport.receive(TimePoint(1s)).value().bytes[64], 0x01);
  EXPECT_EQ(lane_of_sl0(), 0) << "the Set has waited for the Get";
  transport.wait_until(TimePoint(4ms));
  EXPECT_EQ(lane_of_sl0(), 3) << "whether or not anyone waits for its reply";
}

}  // namespace
}  // namespace ibshare::lab
