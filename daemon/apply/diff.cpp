#include "apply/diff.hpp"

#include <algorithm>
#include <bitset>

#include "mad/congestion_attributes.hpp"

namespace ibshare::apply {
namespace {

using LaneSet = std::bitset<16>;

constexpr std::size_t management_lane = 15;
constexpr std::uint8_t interim_weight = 64;

LaneSet weighted(const VlArbTable& table) {
  LaneSet lanes;
  for (const VlArbEntry& entry : table) {
    if (entry.weight > 0) lanes.set(raw(entry.vl));
  }
  return lanes;
}

LaneSet mapped(const std::vector<Sl2Vl>& maps) {
  LaneSet lanes;
  for (const Sl2Vl& map : maps) {
    for (const Vl vl : map) lanes.set(raw(vl));
  }
  return lanes.reset(management_lane);
}

bool covers(LaneSet have, LaneSet need) { return (need & ~have).none(); }

// If they do not all fit, the urgent lanes are the ones that stay.
VlArbTable interim_table(LaneSet lanes, LaneSet urgent, unsigned entries) {
  VlArbTable table;
  for (const LaneSet group : {lanes & urgent, lanes & ~urgent}) {
    for (std::uint8_t vl = 0; vl < group.size() && table.size() < entries; ++vl) {
      if (group[vl]) table.push_back({Vl{vl}, interim_weight});
    }
  }
  return table;
}

std::vector<std::uint8_t> differing_inputs(const LaneState& observed, const LaneState& desired,
                                           unsigned inputs) {
  std::vector<std::uint8_t> differing;
  for (unsigned input = 0; input < inputs; ++input) {
    if (observed.map(input) != desired.map(input)) differing.push_back(input);
  }
  return differing;
}

// A wildcard and then the exceptions, where that takes fewer Sets.
std::vector<Write> map_writes(const LaneState& observed, const LaneState& desired, PortShape shape) {
  if (observed.maps == desired.maps) return {};
  std::vector<Write> writes{{Part::sl2vl, {}, differing_inputs(observed, desired, shape.inputs)}};
  if (writes[0].indexes.empty()) return {};
  std::vector<Sl2Vl> maps = desired.maps;
  if (maps.size() > 1) maps.resize(shape.inputs, maps.front());
  const auto rarity = [&](const Sl2Vl& map) { return -std::ranges::count(maps, map); };
  const auto common = static_cast<std::uint8_t>(std::ranges::min_element(maps, {}, rarity) - maps.begin());
  const auto others = differing_inputs({.maps{maps[common]}}, desired, shape.inputs);
  if (shape.wildcard && others.size() + 1 < writes[0].indexes.size()) {
    writes = {{Part::sl2vl, {}, {common}, Write::Form::wildcard}};
    if (!others.empty()) writes.push_back({Part::sl2vl, {}, others});
  }
  // A switch that keeps one map for all inputs confirms each Set all the same.
  if (!others.empty()) writes.push_back({Part::sl2vl, {}, {common, others.front()}, Write::Form::check});
  return writes;
}

}  // namespace

std::string_view to_string(Part part) {
  constexpr std::array<std::string_view, 5> names{"vlarb_low", "vlarb_high", "sl2vl", "cc_table",
                                                  "cc_setting"};
  return names.at(raw(part));
}

bool same_table(const VlArbTable& a, const VlArbTable& b) {
  for (std::size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    const VlArbEntry left = i < a.size() ? a[i] : VlArbEntry{};
    const VlArbEntry right = i < b.size() ? b[i] : VlArbEntry{};
    if (!same_entry(left, right)) return false;
  }
  return true;
}

std::vector<Write> diff(const LaneState& observed, const LaneState& desired, PortShape shape) {
  std::vector<Write> writes;
  // The low table after the writes so far.
  const auto low = [&]() -> const VlArbTable& {
    const auto last = std::ranges::find(writes.rbegin(), writes.rend(), Part::low_table, &Write::part);
    return last == writes.rend() ? observed.low : last->table;
  };
  const auto set_low = [&](const VlArbTable& table) {
    if (!same_table(low(), table)) writes.push_back({Part::low_table, table});
  };
  // Makes the low table serve these lanes, or as many as the present high table does not.
  const auto secure = [&](LaneSet lanes) {
    if (covers(weighted(desired.low), lanes)) return set_low(desired.low);
    if (covers(weighted(low()), lanes)) return;
    set_low(interim_table(lanes, ~weighted(observed.high), shape.low_entries));
  };

  const auto in_use = [](const LaneState& state) {
    return mapped(state.maps) & (weighted(state.low) | weighted(state.high));
  };
  if (const std::vector<Write> remap = map_writes(observed, desired, shape); !remap.empty()) {
    secure(in_use(desired) | in_use(observed));
    writes.insert(writes.end(), remap.begin(), remap.end());
  }
  if (!same_table(observed.high, desired.high)) {
    secure(in_use(desired));
    writes.push_back({Part::high_table, desired.high});
  }
  set_low(desired.low);
  return writes;
}

std::vector<Write> diff(const CcState& observed, const CcState& desired) {
  Write table{Part::cc_table};
  for (std::size_t block = 0; block < desired.table.size(); ++block) {
    const bool held = block < observed.table.size() && observed.table[block] == desired.table[block];
    if (!held && !desired.table[block].empty()) table.indexes.push_back(block);
  }
  std::vector<Write> writes;
  if (!table.indexes.empty()) writes.push_back(std::move(table));
  if (observed.setting != desired.setting) writes.push_back({Part::cc_setting});
  if (desired.table_limit() < observed.table_limit()) std::ranges::reverse(writes);
  return writes;
}

LaneState state_of(const LaneTables& tables) {
  // Inputs past the last map have that of port 0, which never has a lane of its own.
  LaneState state{tables.low, tables.high, {tables.sl2vl}};
  for (const InputLane own : tables.by_input) {
    state.maps.resize(std::max<std::size_t>(state.maps.size(), own.input + 1U), tables.sl2vl);
    own.apply_to(state.maps[own.input]);
  }
  return state;
}

CcState state_of(const AdapterCc& adapter) {
  return {mad::encode_adapter_cc(adapter.by_sl), mad::encode_cc_table(*adapter.table)};
}

CcState state_of(const SwitchCc& setting) { return {mad::encode_switch_cc(setting), {}}; }

}  // namespace ibshare::apply
