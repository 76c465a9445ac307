#pragma once

#include <algorithm>
#include <vector>

#include "lab/engine/random.hpp"
#include "lab/engine/registers.hpp"

namespace ibshare::lab {

// A congestion control table index. Its timer runs freely, and is caught up with only when the index is used.
class Limiter {
 public:
  int index(const Throttling& cc, Sl sl, Picos now) {
    const Reaction& reaction = cc.reactions[raw(sl)];
    if (now >= next_tick_) {
      const Picos period = reaction.timer * timer_unit;
      const Picos ticks = now - next_tick_ < period ? 1 : (now - next_tick_) / period + 1;
      next_tick_ += ticks * period;
      index_ -= static_cast<int>(std::min<Picos>(ticks, index_));
    }
    index_ = std::min(std::max<int>(index_, reaction.min_index), cc.limit);
    return index_;
  }
  void notify(const Throttling& cc, Sl sl, Picos now) {
    index_ = std::min(index(cc, sl, now) + cc.reactions[raw(sl)].increase, cc.limit);
  }
  // After the timer's setting has changed.
  void retime(const Reaction& reaction, Picos now, Random& random) {
    const Picos period = reaction.timer * timer_unit;
    if (period == 0) {
      next_tick_ = never;
    } else if (next_tick_ - now > period) {
      next_tick_ = now + random.below(period);
    }
  }

 private:
  static constexpr Picos timer_unit = 1'024'000;
  Picos next_tick_ = never;
  int index_ = 0;
};

struct QueuePair {
  Flow flow;
  int bytes = 0;      // of each packet
  Picos spacing = 0;  // between packets at the flow's rate
  Picos due = 0;      // when the application has its next packet
  Limiter limiter;
  std::uint32_t sent = 0;
  std::uint32_t expected = 0;  // by the receiver
};

// One SL's queue pairs. The one that has been able to send for longest goes next, which is round robin.
struct SendQueue {
  struct Turn {
    Picos at;
    std::uint32_t qp;
    bool operator<(const Turn& other) const { return at != other.at ? at > other.at : qp > other.qp; }
  };

  Sl sl{};
  Limiter limiter;
  Picos not_before = 0;
  Picos paced_until = 0;    // by the rate limiter
  std::vector<Turn> turns;  // a heap

  [[nodiscard]] Picos ready_at() const {
    return turns.empty() ? never : std::max({not_before, paced_until, turns[0].at});
  }
  void add(Turn turn) {
    turns.push_back(turn);
    std::push_heap(turns.begin(), turns.end());
  }
  // Moves the first queue pair's turn, or removes it for `never`.
  void postpone(Picos at) {
    if (turns.size() == 1 && at != never) {
      turns[0].at = at;
      return;
    }
    std::pop_heap(turns.begin(), turns.end());
    const std::uint32_t qp = turns.back().qp;
    turns.pop_back();
    if (at != never) add({at, qp});
  }
};

// The sending side of a host port.
struct Adapter {
  std::vector<SendQueue> queues;
  std::uint32_t last_sender = 0;  // a guess at the next, for prefetching
  Throttling cc;
  std::vector<std::uint32_t> qps;
  std::array<Gbps, sl_count> limits{};  // headers included; 0 is unlimited

  SendQueue* find(Sl sl) {
    const auto found = std::ranges::find(queues, sl, &SendQueue::sl);
    return found == queues.end() ? nullptr : &*found;
  }
  [[nodiscard]] Picos ready_at() const {
    Picos first = never;
    for (const SendQueue& queue : queues) first = std::min(first, queue.ready_at());
    return first;
  }
};

}  // namespace ibshare::lab
