#include "apply/diff.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <set>

namespace ibshare::apply {
namespace {

std::vector<Part> parts_of(const std::vector<Write>& writes) {
  std::vector<Part> parts;
  parts.reserve(writes.size());
  for (const Write& write : writes) parts.push_back(write.part);
  return parts;
}

bool every_lane_in_use_has_weight(const LaneState& state) {
  std::set<Vl> weighted;
  for (const VlArbTable& table : {state.low, state.high}) {
    for (const VlArbEntry& entry : table) {
      if (entry.weight > 0) weighted.insert(entry.vl);
    }
  }
  return std::ranges::all_of(state.maps, [&](const Sl2Vl& map) {
    return std::ranges::all_of(map, [&](Vl vl) { return weighted.contains(vl); });
  });
}

LaneState any_sound_state() {
  const auto below = [](int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); };
  LaneState state;
  std::vector<Vl> lanes;
  for (int i = 1 + below(8); i > 0; --i) {
    lanes.push_back(static_cast<Vl>(below(8)));
    (below(3) == 0 ? state.high : state.low)
        .push_back({lanes.back(), static_cast<std::uint8_t>(1 + below(255))});
  }
  state.maps.resize(3);
  for (Sl2Vl& map : state.maps) std::ranges::generate(map, [&] { return lanes[below(std::ssize(lanes))]; });
  return state;
}

TEST(Diff, NoStepLeavesALaneInUseWithoutWeight) {
  EXPECT_TRUE(rc::check([] {
    LaneState state = any_sound_state();
    const LaneState desired = any_sound_state();
    for (const Write& write : diff(state, desired, {8, 3})) {
      RC_ASSERT(write.table.size() <= 8U);
      if (write.part == Part::low_table) state.low = write.table;
      if (write.part == Part::high_table) state.high = write.table;
      RC_ASSERT(every_lane_in_use_has_weight(state));
      for (const unsigned input : write.indexes) {
        state.maps[input] = desired.maps[input];
        RC_ASSERT(every_lane_in_use_has_weight(state));
      }
    }
    RC_ASSERT(state == desired);
    RC_ASSERT(diff(state, desired, {8, 3}).empty());
  }));
}

TEST(Diff, FillsTheLowTableBeforeEmptyingTheHighOne) {
  const LaneState stock{{{Vl{1}, 4}}, {{Vl{0}, 4}}, {{Vl{0}, Vl{1}}}};
  const LaneState ours{{{Vl{0}, 64}, {Vl{1}, 128}}, {}, stock.maps};
  EXPECT_EQ(parts_of(diff(stock, ours, {})), (std::vector{Part::low_table, Part::high_table}));
  EXPECT_EQ(parts_of(diff(ours, stock, {})), (std::vector{Part::high_table, Part::low_table}));
}

TEST(Diff, EntriesWithoutWeightAreAllAlike) {
  EXPECT_TRUE(same_table({{Vl{1}, 4}, {Vl{5}, 0}}, {{Vl{1}, 4}}));
  EXPECT_FALSE(same_table({{Vl{1}, 4}}, {{Vl{2}, 4}}));
}

TEST(Diff, AnIndexNeverPointsPastTheCongestionTable) {
  AdapterCc small{.table = std::make_shared<CcTable>(8)};
  AdapterCc large{.table = std::make_shared<CcTable>(128)};
  large.by_sl[0].min_index = 100;
  EXPECT_EQ(parts_of(diff(state_of(small), state_of(large))),
            (std::vector{Part::cc_table, Part::cc_setting}));
  EXPECT_EQ(parts_of(diff(state_of(large), state_of(small))),
            (std::vector{Part::cc_setting, Part::cc_table}));
}

Originals some_originals() {
  return {{{Guid{0xabc}, 0}, {.cc = state_of(SwitchCc{.threshold = 3})}},
          {{Guid{0xabc}, 7}, {.lanes = LaneState{{{Vl{1}, 4}, {Vl{2}, 0}}, {}, {{Vl{1}}, {Vl{15}}}}}},
          {{Guid{0xdef}, 1}, {.cc = state_of(AdapterCc{.table = std::make_shared<CcTable>(70)})}}};
}

TEST(OriginalsFile, ReadsBackWhatWasWritten) {
  const std::string text = serialise(some_originals());
  EXPECT_THAT(text, ::testing::HasSubstr(
                        "\nlanes 0x0000000000000abc 7 01040200 - 1000000000000000 f000000000000000\n"));
  EXPECT_TRUE(parse_originals(text, "f") == some_originals());
}

TEST(OriginalsFile, RefusesOneThatIsCutShortDamagedOrNewer) {
  const std::string text = serialise(some_originals());
  for (std::size_t size = 0; size + 1 < text.size(); size += 7)
    EXPECT_FALSE(parse_originals(text.substr(0, size), "f"));
  std::string damaged = text;
  damaged.replace(text.find("01040200"), 2, "f1");
  EXPECT_EQ(parse_originals(damaged, "f").error().where.line, 3);
  EXPECT_THAT(parse_originals("ibshare-originals 3\nend 0\n", "f").error().text(),
              ::testing::HasSubstr("version"));
}

}  // namespace
}  // namespace ibshare::apply
