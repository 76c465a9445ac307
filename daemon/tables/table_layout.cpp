#include "tables/table_layout.hpp"

#include <numeric>

namespace ibshare::tables::layout {
namespace {

// Adds one lane's turns at even distances.
Round weave(const Round& others, int lane, int packets, int turns) {
  Round round;
  round.reserve(others.size() + turns);
  const auto count = static_cast<int>(others.size());
  for (int turn = 0; turn < turns; ++turn) {
    round.push_back({lane, packets * (turn + 1) / turns - packets * turn / turns});
    round.insert(round.end(), others.begin() + count * turn / turns,
                 others.begin() + count * (turn + 1) / turns);
  }
  return round;
}

Round join_neighbours(const Round& round) {
  Round joined;
  joined.reserve(round.size());
  for (const Turn turn : round) {
    if (!joined.empty() && joined.back().lane == turn.lane &&
        joined.back().packets + turn.packets <= packets_per_entry) {
      joined.back().packets += turn.packets;
    } else {
      joined.push_back(turn);
    }
  }
  return joined;
}

// Depth-first search over the next entry's lane and size.
class Arranger {
 public:
  Arranger(const PerLane& packets, const PerLane& gaps, int lanes, int entries, int& steps)
      : left_(packets), gaps_(gaps), lanes_(lanes), entries_(entries), steps_(steps) {
    first_.fill(-1);
    total_ = std::accumulate(packets.begin(), packets.begin() + lanes, 0);
  }

  std::optional<Round> run() {
    // A round is a cycle, so it may as well start with the lane that can wait least.
    const auto tightest =
        static_cast<int>(std::min_element(gaps_.begin(), gaps_.begin() + lanes_) - gaps_.begin());
    return try_lane(tightest) ? std::optional(round_) : std::nullopt;
  }

 private:
  bool extend() {
    if (--steps_ < 0 || !can_finish()) return false;
    if (sent_ == total_) return true;
    for (int lane = 0; lane < lanes_; ++lane) {
      if (!has_earlier_twin(lane) && try_lane(lane)) return true;
    }
    return false;
  }

  bool try_lane(int lane) {
    const int first = first_[lane];
    const int last = last_[lane];
    if (first < 0) first_[lane] = sent_;
    for (int packets = std::min(left_[lane], packets_per_entry); packets > 0; --packets) {
      round_.push_back({lane, packets});
      left_[lane] -= packets;
      sent_ += packets;
      last_[lane] = sent_;
      if (extend()) return true;
      sent_ -= packets;
      left_[lane] += packets;
      round_.pop_back();
    }
    first_[lane] = first;
    last_[lane] = last;
    return false;
  }

  // Lanes without a bound that have equally much left are interchangeable.
  [[nodiscard]] bool has_earlier_twin(int lane) const {
    for (int other = 0; other < lane && gaps_[lane] >= any_gap; ++other) {
      if (gaps_[other] >= any_gap && left_[other] == left_[lane]) return true;
    }
    return false;
  }

  [[nodiscard]] bool can_finish() const {
    auto needed = static_cast<int>(round_.size());
    for (int lane = 0; lane < lanes_; ++lane) {
      const int waited = sent_ - last_[lane];
      // What the others send from this lane's last turn round to its first.
      const int ahead = waited + (total_ - sent_ - left_[lane]) + std::max(first_[lane], 0);
      const int turns = divide_up(ahead, gaps_[lane]) - (first_[lane] < 0 ? 0 : 1);
      if (waited > gaps_[lane] || turns > left_[lane]) return false;
      needed += std::max(turns, divide_up(left_[lane], packets_per_entry));
    }
    return needed <= entries_;
  }

  PerLane left_;
  PerLane gaps_;
  PerLane first_{};  // packets sent before the lane's first turn; -1 until it has one
  PerLane last_{};   // packets sent by the end of its latest turn
  int lanes_;
  int entries_;
  int& steps_;
  int total_ = 0;
  int sent_ = 0;
  Round round_;
};

}  // namespace

Round spread(const PerLane& packets, int lanes, int entries) {
  PerLane turns{};
  for (int lane = 0; lane < lanes; ++lane) {
    turns[lane] = divide_up(packets[lane], packets_per_entry);
    entries -= turns[lane];
  }
  for (; entries > 0; --entries) {
    int longest = 0;
    for (int lane = 1; lane < lanes; ++lane) {
      if (packets[lane] * turns[longest] > packets[longest] * turns[lane]) longest = lane;
    }
    if (packets[longest] == turns[longest]) break;
    ++turns[longest];
  }
  // The lane woven in last is spread best, so take those with the most turns last.
  PerLane order{};
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.begin() + lanes, [&](int a, int b) { return turns[a] > turns[b]; });
  Round round;
  for (int i = lanes - 1; i >= 0; --i) round = weave(round, order[i], packets[order[i]], turns[order[i]]);
  return join_neighbours(round);
}

int longest_gap(const Round& round, int lane) {
  int longest = 0;
  int gap = 0;
  for (int lap = 0; lap < 2; ++lap) {
    for (const Turn turn : round) {
      gap = turn.lane == lane ? 0 : gap + turn.packets;
      longest = std::max(longest, gap);
    }
  }
  return longest;
}

std::optional<Round> arrange(const PerLane& packets, const PerLane& gaps, int lanes, int entries,
                             int& steps) {
  return Arranger(packets, gaps, lanes, entries, steps).run();
}

}  // namespace ibshare::tables::layout
