#include "tables/table_search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <set>

namespace ibshare::tables {
namespace {

constexpr int packet_bytes = 4122;
using Wishes = std::vector<LaneWish>;

struct Verdict {
  double error = 0;
  double shortfall = 0;  // below a floor
};

Verdict judge(const Wishes& wishes, const std::vector<int>& packets) {
  double all = 0;
  double busy = 0;
  double wished = 0;
  for (std::size_t i = 0; i < wishes.size(); ++i) {
    all += packets[i];
    busy += wishes[i].idle ? 0 : packets[i];
    wished += wishes[i].idle ? 0 : wishes[i].share;
  }
  Verdict verdict;
  for (std::size_t i = 0; i < wishes.size(); ++i) {
    verdict.shortfall = std::max(verdict.shortfall, wishes[i].floor - packets[i] / all);
    if (!wishes[i].idle)
      verdict.error = std::max(verdict.error, std::abs(packets[i] / busy - wishes[i].share / wished));
  }
  return verdict;
}

std::vector<int> packets_of(const VlArbTable& table, std::size_t lanes) {
  std::vector<int> packets(lanes);
  for (const VlArbEntry entry : table) packets[raw(entry.vl)] += (entry.weight + 1) / 64;
  return packets;
}

int wait_of(const VlArbTable& table, Vl vl) {
  int longest = 0;
  int wait = 0;
  for (std::size_t i = 0; i < 2 * table.size(); ++i) {
    const VlArbEntry entry = table[i % table.size()];
    wait = entry.vl == vl ? 0 : wait + (entry.weight + 1) / 64 * packet_bytes;
    longest = std::max(longest, wait);
  }
  return longest;
}

// The packets a lane of every table that gives each lane weight, whatever their order. An entry holds one to
// four.
void add_packet_counts(std::vector<int>& packets, std::size_t lanes, int entries,
                       std::vector<std::vector<int>>& all) {
  if (packets.size() == lanes) return all.push_back(packets);
  const int spare = entries - static_cast<int>(lanes - packets.size() - 1);
  for (int count = 1; count <= 4 * spare; ++count) {
    packets.push_back(count);
    add_packet_counts(packets, lanes, entries - (count + 3) / 4, all);
    packets.pop_back();
  }
}

// Every sequence of entries that starts with lane 0, which covers every cycle.
void for_each_table(VlArbTable& table, int lanes, std::size_t entries, const std::function<void()>& visit) {
  if (!table.empty()) visit();
  if (table.size() == entries) return;
  for (int lane = 0; lane < (table.empty() ? 1 : lanes); ++lane) {
    for (const int weight : {64, 128, 192, 255}) {
      table.push_back({static_cast<Vl>(lane), static_cast<std::uint8_t>(weight)});
      for_each_table(table, lanes, entries, visit);
      table.pop_back();
    }
  }
}

Wishes random_wishes(std::mt19937& random, std::size_t lanes) {
  const auto fraction = [&] { return static_cast<double>(random() % 1000) / 1000; };
  Wishes wishes;
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    wishes.push_back({static_cast<Vl>(lane), std::exp(4 * fraction()),
                      random() % 3 == 0 ? fraction() * 0.6 : 0, lane > 0 && random() % 5 == 0});
  }
  return wishes;
}

TEST(TableSearch, GivesExactRatiosInTheShortestRound) {
  const VlArbTable table = best_table(Wishes{{Vl{0}, 4}, {Vl{1}, 2}, {Vl{2}, 1}}, 8);
  EXPECT_EQ(packets_of(table, 3), (std::vector{4, 2, 1}));
  EXPECT_DOUBLE_EQ(table_share(table, Vl{0}), 4.0 / 7);
  EXPECT_EQ(wait_of(table, Vl{0}), packet_bytes);
}

TEST(TableSearch, EqualsBruteForceOnEightEntries) {
  std::mt19937 random(1);
  for (std::size_t lanes = 1; lanes <= 8; ++lanes) {
    std::vector<std::vector<int>> tables;
    std::vector<int> start;
    add_packet_counts(start, lanes, 8, tables);
    for (int trial = 0; trial < (lanes <= 4 ? 60 : 15); ++trial) {
      const Wishes wishes = random_wishes(random, lanes);
      Verdict best{9, 9};
      for (const auto& packets : tables) {
        const Verdict verdict = judge(wishes, packets);
        const bool tie = std::abs(verdict.shortfall - best.shortfall) < 1e-9;
        if (tie ? verdict.error < best.error : verdict.shortfall < best.shortfall) best = verdict;
      }
      const VlArbTable table = best_table(wishes, 8);
      ASSERT_TRUE(table.size() <= 8 && std::ranges::binary_search(tables, packets_of(table, lanes)));
      const Verdict found = judge(wishes, packets_of(table, lanes));
      EXPECT_NEAR(found.shortfall, best.shortfall, 1e-6) << lanes << " lanes, trial " << trial;
      EXPECT_NEAR(found.error, best.error, 1e-6) << lanes << " lanes, trial " << trial;
    }
  }
}

TEST(TableSearch, EqualsBruteForceUnderWaitBounds) {
  constexpr int lanes = 3;
  constexpr int entries = 6;
  std::set<std::pair<std::vector<int>, std::array<int, lanes>>> outcomes;
  VlArbTable candidate;
  for_each_table(candidate, lanes, entries, [&] {
    const auto packets = packets_of(candidate, lanes);
    if (std::ranges::count(packets, 0) == 0)
      outcomes.insert(
          {packets, {wait_of(candidate, Vl{0}), wait_of(candidate, Vl{1}), wait_of(candidate, Vl{2})}});
  });
  std::mt19937 random(2);
  int feasible = 0;
  for (int trial = 0; trial < 150; ++trial) {
    Wishes wishes = random_wishes(random, lanes);
    for (LaneWish& wish : wishes)
      wish.max_wait_bytes = packet_bytes * (random() % 2 == 0 ? 1 + random() % 6 : 99);
    double best = 9;
    for (const auto& [packets, waits] : outcomes) {
      if (!std::ranges::equal(waits, wishes, std::less_equal(), {}, &LaneWish::max_wait_bytes)) continue;
      if (const Verdict verdict = judge(wishes, packets); verdict.shortfall < 1e-9)
        best = std::min(best, verdict.error);
    }
    if (best == 9) continue;
    ++feasible;
    const VlArbTable table = best_table(wishes, entries);
    EXPECT_LE(table.size(), entries);
    EXPECT_NEAR(judge(wishes, packets_of(table, lanes)).error, best, 1e-6) << "trial " << trial;
    EXPECT_LT(judge(wishes, packets_of(table, lanes)).shortfall, 1e-9);
    for (const LaneWish& wish : wishes) EXPECT_LE(wait_of(table, wish.vl), wish.max_wait_bytes);
  }
  EXPECT_GT(feasible, 100);
}

TEST(TableSearch, ComesNearestToAWaitThatNoTableKeeps) {
  Wishes wishes;
  for (int lane = 0; lane < 7; ++lane) wishes.push_back({static_cast<Vl>(lane), 1});
  wishes[3].max_wait_bytes = 100;
  // One spare entry cuts the other six lanes into two runs of three.
  EXPECT_EQ(wait_of(best_table(wishes, 8), Vl{3}), 3 * packet_bytes);
}

TEST(TableSearch, GivesEveryLaneWeightInTablesOfAnySize) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const std::size_t lanes = 1 + random() % 15;
    const std::size_t entries = lanes + random() % (65 - lanes);
    Wishes wishes = random_wishes(random, lanes);
    if (trial % 30 == 0) wishes[0].max_wait_bytes = 4 * packet_bytes;
    const VlArbTable table = best_table(wishes, static_cast<int>(entries));
    EXPECT_LE(table.size(), entries);
    EXPECT_EQ(std::ranges::count(packets_of(table, lanes), 0), 0);
  }
}

}  // namespace
}  // namespace ibshare::tables
