#include "tables/table_search.hpp"

#include <cassert>
#include <cmath>
#include <numeric>

#include "fabric/units.hpp"
#include "tables/table_layout.hpp"

// A table is a number of full-size packets for each lane, one to four an entry. For each length of the round,
// a bound on the error gives each lane a range of packets, and whether the ranges fit the entries is a greedy
// question. Only wait bounds, which depend on the order of entries, need a real search.
namespace ibshare::tables {
namespace layout {
namespace {

constexpr double tolerance = 1e-9;

struct Goal {
  int lanes = 0;
  int entries = 0;
  std::array<double, most_lanes> share{};  // of the busy lanes' packets
  std::array<double, most_lanes> floor{};
  std::array<bool, most_lanes> idle{};
  PerLane gaps{};

  [[nodiscard]] int longest_round() const { return entries * packets_per_entry; }
  [[nodiscard]] int least(int lane, int round) const {
    return std::max(1, static_cast<int>(std::ceil(floor[lane] * round - tolerance)));
  }
  // The packets that keep a busy lane's floor, and its error strictly below the bound.
  [[nodiscard]] std::pair<int, int> range(int lane, int round, int busy, double bound) const {
    const double reach = (bound - tolerance) * busy;
    return {std::max(least(lane, round), static_cast<int>(std::ceil(share[lane] * busy - reach))),
            static_cast<int>(std::floor(share[lane] * busy + reach))};
  }
  [[nodiscard]] double error(const PerLane& packets, int busy) const {
    double worst = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      if (!idle[lane])
        worst = std::max(worst, std::abs(static_cast<double>(packets[lane]) / busy - share[lane]));
    }
    return worst;
  }
};

bool floors_fit(const Goal& goal) {
  for (int round = goal.lanes;;) {
    int packets = 0;
    int entries = 0;
    for (int lane = 0; lane < goal.lanes; ++lane) {
      packets += goal.least(lane, round);
      entries += divide_up(goal.least(lane, round), packets_per_entry);
    }
    if (entries > goal.entries) return false;
    if (packets <= round) return true;
    round = packets;
  }
}

// Lowers all floors by the least amount that lets a table keep them.
Goal with_reachable_floors(const Goal& goal) {
  if (floors_fit(goal)) return goal;
  const auto lowered = [&](double cut) {
    Goal out = goal;
    for (double& floor : out.floor) floor -= cut;
    return out;
  };
  double too_little = 0;
  double enough = 1;
  for (int halving = 0; halving < 24; ++halving) {
    const double middle = (too_little + enough) / 2;
    (floors_fit(lowered(middle)) ? enough : too_little) = middle;
  }
  return lowered(enough);
}

Goal goal_of(std::span<const LaneWish> wishes, int entries) {
  Goal goal{static_cast<int>(wishes.size()), entries};
  const bool all_idle = std::ranges::all_of(wishes, &LaneWish::idle);
  double total = 0;
  for (int lane = 0; lane < goal.lanes; ++lane) {
    const LaneWish& wish = wishes[lane];
    goal.idle[lane] = wish.idle && !all_idle;
    goal.share[lane] = goal.idle[lane] ? 0 : std::max(wish.share, 1e-30);
    goal.floor[lane] = std::clamp(wish.floor, 0.0, 1.0);
    goal.gaps[lane] =
        wish.max_wait_bytes ? std::clamp(*wish.max_wait_bytes / full_packet_bytes, 1, any_gap) : any_gap;
    total += goal.share[lane];
  }
  for (double& share : goal.share) share /= total;
  return with_reachable_floors(goal);
}

// The shortest round that adds the idle lanes' floors to the busy lanes' packets; too long if there is none.
int round_around(const Goal& goal, int busy) {
  int round = busy;
  while (round <= goal.longest_round()) {
    int needed = busy;
    for (int lane = 0; lane < goal.lanes; ++lane) needed += goal.idle[lane] ? goal.least(lane, round) : 0;
    if (needed == round) break;
    round = needed;
  }
  return round;
}

// Packets for a round of this length whose error is below the bound, if there are any.
std::optional<PerLane> packets_within(const Goal& goal, int round, int busy, double bound) {
  PerLane packets{};
  PerLane most{};
  PerLane room{};  // what the lane's entries so far can hold
  int missing = round;
  int spare_entries = goal.entries;
  int spare_room = 0;
  for (int lane = 0; lane < goal.lanes; ++lane) {
    const int least = goal.least(lane, round);
    std::tie(packets[lane], most[lane]) =
        goal.idle[lane] ? std::pair(least, least) : goal.range(lane, round, busy, bound);
    if (packets[lane] > most[lane]) return std::nullopt;
    const int entries = divide_up(packets[lane], packets_per_entry);
    room[lane] = std::min(most[lane], entries * packets_per_entry);
    missing -= packets[lane];
    spare_entries -= entries;
    spare_room += room[lane] - packets[lane];
  }
  if (missing < 0 || spare_entries < 0) return std::nullopt;
  const auto best_lane = [&](auto merit) {
    return *std::ranges::max_element(std::views::iota(0, goal.lanes), {}, merit);
  };
  for (; spare_entries > 0; --spare_entries) {
    const int lane = best_lane([&](int other) { return most[other] - room[other]; });
    const int gain = std::min(most[lane] - room[lane], packets_per_entry);
    if (gain == 0) break;
    room[lane] += gain;
    spare_room += gain;
  }
  if (spare_room < missing) return std::nullopt;
  for (; missing > 0; --missing) {
    ++packets[best_lane([&](int lane) {
      return packets[lane] < room[lane] ? goal.share[lane] * busy - packets[lane] : -1e9;
    })];
  }
  return packets;
}

// Ignores wait bounds. Of equally good rounds, the shortest.
PerLane closest_packets(const Goal& goal) {
  PerLane best{};
  double bound = 2;
  for (int busy = 1; bound > tolerance; ++busy) {
    const int round = round_around(goal, busy);
    if (round > goal.longest_round()) break;
    while (const auto packets = packets_within(goal, round, busy, bound)) {
      best = *packets;
      bound = goal.error(best, busy);
    }
  }
  assert(best[0] > 0);
  return best;
}

// Branch and bound over the lanes' packets, keeping those that have an order within the wait bounds.
class WaitSearch {
 public:
  explicit WaitSearch(const Goal& goal) : goal_(goal) {
    // Idle lanes first: they settle how many packets the busy ones share.
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_partition(order_.begin(), order_.begin() + goal.lanes,
                          [&](int lane) { return goal.idle[lane]; });
  }

  std::optional<Round> run() {
    // Eight entries can be searched to the end. A larger table gets a second try, as far as the steps go.
    const int first_try = std::min(goal_.entries, std::max(8, goal_.lanes));
    search_with(first_try);
    if (goal_.entries > first_try) search_with(goal_.entries);
    return best_;
  }

 private:
  void search_with(int entries) {
    goal_.entries = entries;
    steps_ = 400'000;
    // A tight bound prunes most, so widen it only while nothing is found.
    for (double limit = 1.0 / 64; limit <= 4 && steps_ > 0; limit *= 2) {
      bound_ = std::min(limit, best_error_);
      for (round_ = goal_.lanes; round_ <= goal_.longest_round(); ++round_)
        choose(0, round_, round_, entries);
      if (best_error_ <= limit) break;
    }
  }

  void choose(int depth, int left, int busy, int entries) {
    if (--steps_ < 0) return;
    if (depth == goal_.lanes) return consider(left, busy);
    const int lane = order_[depth];
    const int later = goal_.lanes - depth - 1;
    auto [least, most] = goal_.range(lane, round_, busy, bound_);
    if (goal_.idle[lane]) {
      least = goal_.least(lane, round_);
      most = goal_.gaps[lane] < any_gap ? std::max(least, entries) : least;
    }
    if (later == 0) least = std::max(least, left);
    for (int packets = least; packets <= std::min(most, left - later); ++packets) {
      const int needed = entries_needed(packets, round_, goal_.gaps[lane]);
      if (needed > packets ||
          needed + std::max(later, divide_up(left - packets, packets_per_entry)) > entries)
        continue;
      packets_[lane] = packets;
      choose(depth + 1, left - packets, goal_.idle[lane] ? busy - packets : busy, entries - needed);
    }
  }

  void consider(int left, int busy) {
    const double error = goal_.error(packets_, busy);
    if (left != 0 || error > bound_ - tolerance) return;
    if (auto round = arrange(packets_, goal_.gaps, goal_.lanes, goal_.entries, steps_)) {
      best_ = std::move(round);
      best_error_ = bound_ = error;
    }
  }

  Goal goal_;
  PerLane order_{};
  PerLane packets_{};
  int round_ = 0;
  int steps_ = 0;
  double bound_ = 0;
  double best_error_ = 2;
  std::optional<Round> best_;
};

Round best_round(Goal goal) {
  Round closest = spread(closest_packets(goal), goal.lanes, goal.entries);
  const auto keeps_gap = [&](int lane) {
    return goal.gaps[lane] >= any_gap || longest_gap(closest, lane) <= goal.gaps[lane];
  };
  // Floors come before waits: bounds that no table keeps grow a packet at a time.
  while (!std::ranges::all_of(std::views::iota(0, goal.lanes), keeps_gap)) {
    if (auto round = WaitSearch(goal).run()) return *round;
    for (int& gap : goal.gaps) ++gap;
  }
  return closest;
}

}  // namespace
}  // namespace layout

VlArbTable best_table(std::span<const LaneWish> wishes, int entries) {
  assert(!wishes.empty() && std::ssize(wishes) <= std::min(entries, layout::most_lanes));
  VlArbTable table;
  // The attribute holds 64 entries, whatever a port claims.
  for (const layout::Turn turn : layout::best_round(layout::goal_of(wishes, std::min(entries, 64)))) {
    table.push_back({wishes[turn.lane].vl, static_cast<std::uint8_t>(std::min(64 * turn.packets, 255))});
  }
  return table;
}

double table_share(const VlArbTable& table, Vl vl) {
  constexpr int packet_blocks = layout::divide_up(full_packet_bytes, 64);
  int own = 0;
  int all = 0;
  for (const VlArbEntry entry : table) {
    const int packets = layout::divide_up(entry.weight, packet_blocks);
    all += packets;
    own += entry.vl == vl ? packets : 0;
  }
  return all == 0 ? 0 : static_cast<double>(own) / all;
}

}  // namespace ibshare::tables
