#include "wire/messages.hpp"

#include <gmock/gmock.h>

#include <array>
#include <random>

#include "tests/support/fabrics.hpp"

namespace ibshare::wire {
namespace {

using ::testing::HasSubstr;
using namespace std::chrono_literals;

template <class T>
T round_trip(const T& message) {
  return std::get<T>(decode(encode(message)).value());
}

Snapshot sample_snapshot() {
  Subnet subnet = testing::dumbbell(2);
  const PortId host = testing::port_of(subnet.fabric, "l01");
  return {7, subnet.fabric, subnet.routes, {{0x0a, {host}}}};
}

Readings sample_readings() {
  const PortSample known{PortId{3}, 5ms, 1, 0, 3, 4, true, false, std::vector<std::uint64_t>(sl_count, 9)};
  const PortSample unknown{.port = PortId{4}, .interval = 1ms, .unanswered = true};
  const CongestionLog log{NodeId{0}, {PortId{1}}, {{Lid{5}, Lid{6}, Sl{7}}}};
  return {2, {TimePoint(8s), {unknown, known}, {log}, {{PortId{3}, 12, TimePoint(7s)}}}, 10, 1, 3ms};
}

Tables sample_tables() {
  return {true,
          {{.low = {{Vl{0}, 64}, {Vl{1}, 255}}, .sl2vl = {Vl{0}, Vl{1}}}},
          {{{Guid{1}, 2}, 0}, {{Guid{2}, 1}, 0}}};
}

TEST(Messages, ArriveAsSent) {
  const Manager manager{
      ManagerState::standby, "OpenSM", Guid{9}, false, true, "lash", true, {Guid{4}}, "a", "b"};
  EXPECT_EQ(round_trip(manager), manager);
  const Collect collect{3,    20ms,   {{PortId{1}}, {PortId{2}}}, {Lid{1}}, true,
                        true, 0xfeed, {8, 2, 500, 1s, 1}};
  EXPECT_EQ(round_trip(collect), collect);
  EXPECT_EQ(round_trip(sample_tables()), sample_tables());
  const Rewritten rewritten{{{Guid{1}, 2}}};
  EXPECT_EQ(round_trip(rewritten).ports, rewritten.ports);

  const Snapshot sent = sample_snapshot();
  const Snapshot got = round_trip(sent);
  EXPECT_EQ(got.serial, 7);
  EXPECT_TRUE(got.fabric == sent.fabric && got.routes == sent.routes && got.partitions == sent.partitions);
}

TEST(Messages, KeepAnUnknownCounterApartFromAnIdleOne) {
  const Sweep sweep = round_trip(sample_readings()).sweep;
  EXPECT_EQ(sweep.at, TimePoint(8s));
  EXPECT_EQ(std::pair(sweep.totals.at(0).bytes, sweep.totals.at(0).at), std::pair(12UL, TimePoint(7s)));
  EXPECT_EQ(sweep.ports.at(0).xmit_packets, std::nullopt);
  EXPECT_TRUE(sweep.ports.at(0).unanswered && sweep.ports.at(0).xmit_bytes_by_sl.empty());
  EXPECT_EQ(sweep.ports.at(1).xmit_packets, 0);
  EXPECT_EQ(sweep.ports.at(1).xmit_bytes_by_sl.size(), sl_count);
  EXPECT_EQ(sweep.logs.at(0).events.at(0).sl, Sl{7});
}

TEST(Messages, RefuseTablesThatWouldStarveOrDropAnSl) {
  for (const Vl lane : {Vl{2}, Vl{15}}) {
    Tables tables = sample_tables();
    tables.lanes[0].sl2vl[5] = lane;
    EXPECT_THAT(decode(encode(tables)).error().what, HasSubstr("without weight"));
  }
}

TEST(Messages, RefuseAnotherVersionByName) {
  std::string frame = encode(Manager{});
  frame[4] = 2;
  EXPECT_EQ(frame_version(frame), 2);
  EXPECT_THAT(decode(frame).error().text(), HasSubstr("version 2"));
}

TEST(Messages, ASweepFitsOnlyItsOwnFabric) {
  Sweep sweep = sample_readings().sweep;
  EXPECT_TRUE(fits(sweep, sample_snapshot().fabric));
  sweep.logs[0].marking_ports.push_back(PortId{100'000});
  EXPECT_FALSE(fits(sweep, sample_snapshot().fabric));
}

// Under the sanitizers, this is what shows that no byte is trusted.
TEST(Messages, DamageGivesAnErrorOrAConsistentMessage) {
  std::mt19937 random(1);
  int refused = 0;
  for (const std::string& frame :
       {encode(sample_snapshot()), encode(sample_readings()), encode(sample_tables()),
        encode(Manager{.other_managers = {Guid{1}}}), encode(Collect{})}) {
    for (int trial = 0; trial < 3000; ++trial) {
      std::string damaged = frame;
      for (int flips = 1 + trial % 3; flips > 0; --flips)
        damaged[random() % damaged.size()] = static_cast<char>(random());
      const auto message = decode(damaged);
      refused += message ? 0 : 1;
      const auto* snapshot = message ? std::get_if<Snapshot>(&*message) : nullptr;
      if (snapshot == nullptr) continue;
      for (const PortId port : snapshot->fabric.ports().ids()) {
        const Port& entry = snapshot->fabric[port];
        ASSERT_TRUE(!entry.linked() || snapshot->fabric[entry.peer].peer == port);
      }
    }
  }
  EXPECT_GT(refused, 3000);
}

}  // namespace
}  // namespace ibshare::wire
