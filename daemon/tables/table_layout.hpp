#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

// The order of a table's entries, for the table search. Everything here counts full-size packets.
namespace ibshare::tables::layout {

inline constexpr int most_lanes = 15;
inline constexpr int packets_per_entry = 4;
// Longer than any round.
inline constexpr int any_gap = 1024;

// One number for each lane, by its index among the wishes.
using PerLane = std::array<int, most_lanes>;

struct Turn {
  int lane = 0;
  int packets = 0;
};
using Round = std::vector<Turn>;

constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }

// The fewest entries in which a lane sends its packets, with at most `gap` of the others between two.
constexpr int entries_needed(int packets, int round_packets, int gap) {
  return std::max(divide_up(packets, packets_per_entry), divide_up(round_packets - packets, gap));
}

// Interleaves the lanes evenly, using spare entries to shorten turns. The packets must fit the entries.
Round spread(const PerLane& packets, int lanes, int entries);

// The most packets that other lanes send between two turns of this one.
int longest_gap(const Round& round, int lane);

// An order that keeps every lane's gap. Exhaustive until `steps`, which it counts down, runs out.
std::optional<Round> arrange(const PerLane& packets, const PerLane& gaps, int lanes, int entries, int& steps);

}  // namespace ibshare::tables::layout
