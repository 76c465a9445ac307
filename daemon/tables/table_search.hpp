#pragma once

#include <optional>
#include <span>

#include "fabric/settings.hpp"

namespace ibshare::tables {

// What one lane should get from a port's low arbitration table.
struct LaneWish {
  Vl vl{};
  double share = 0;  // relative to the other wishes
  double floor = 0;  // the least fraction of the link, with every lane busy
  // An idle lane gets weight and its floor, but accuracy is judged among the others, as if it were absent.
  bool idle = false;
  std::optional<int> max_wait_bytes;  // the most that other lanes may send between two of its turns
  bool operator==(const LaneWish&) const = default;
};

// The table of at most `entries` entries whose shares are closest to the wishes: among those that keep every
// floor and wait bound, the one with the least worst absolute error. If none keeps them, the one that comes
// nearest. Each lane has weight, and its entries are spread out. Weights are 64, 128, 192 or 255, which mean
// the same under both arbiter variants. Needs 1 to `entries` wishes.
VlArbTable best_table(std::span<const LaneWish> wishes, int entries);

// A lane's fraction of the link when every lane in such a table is busy with full-size packets.
double table_share(const VlArbTable& table, Vl vl);

}  // namespace ibshare::tables
