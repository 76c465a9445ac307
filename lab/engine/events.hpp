#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <queue>
#include <tuple>

#include "lab/engine/hardware.hpp"
#include "lab/engine/pool.hpp"

namespace ibshare::lab {

enum class EventKind : std::uint8_t {
  wake,     // `port` may be able to send
  arrival,  // packet `item` has reached `port`
  credit,   // `port` gets `item` blocks back on `lane`
  becn,     // queue pair `item` learns of a mark
  signal,   // a switch model's own message
};

struct Event {
  Picos at = 0;
  PortId port{};
  std::uint32_t item = 0;
  EventKind kind = EventKind::wake;
  std::uint8_t lane = 0;
  std::uint32_t next = nil;
};

// A timing wheel of 4.096 ns slots, with a heap for what lies beyond its 16.8 us. Within a slot events come
// in the order scheduled. They keep their exact times, so rates carry no rounding error.
class EventQueue {
 public:
  void schedule(const Event& event) {
    const std::int64_t slot = std::max(event.at >> slot_shift, current_);
    if (slot - current_ >= slot_count) [[unlikely]] {
      defer(event);
      return;
    }
    const std::uint32_t id = pool_.allocate();
    pool_[id] = event;
    const auto index = static_cast<std::size_t>(slot % slot_count);
    pool_.push(slots_[index], id);
    occupied_[index / 64] |= std::uint64_t{1} << (index % 64);
    occupied_words_ |= std::uint64_t{1} << (index / 64);
  }

  // Hands over every event in the slots that end by `end`. The handler may schedule more.
  template <class Handler>
  void run_until(Picos end, Handler&& handle) {
    const std::int64_t last = end >> slot_shift;
    while (current_ < last) {
      const auto index = static_cast<std::size_t>(current_ % slot_count);
      while (!slots_[index].empty()) {
        const std::uint32_t id = pool_.pop(slots_[index]);
        const Event event = pool_[id];
        pool_.release(id);
        handle(event);
      }
      occupied_[index / 64] &= ~(std::uint64_t{1} << (index % 64));
      if (occupied_[index / 64] == 0) occupied_words_ &= ~(std::uint64_t{1} << (index / 64));
      current_ = std::min({next_occupied(index), first_far_, last});
      if (first_far_ - current_ < slot_count) [[unlikely]] {
        admit_far();
      }
    }
  }

  [[nodiscard]] bool empty() const { return occupied_words_ == 0 && far_.empty(); }

 private:
  static constexpr int slot_shift = 12;
  static constexpr std::int64_t slot_count = 64 * 64;

  struct Far {
    Event event;
    std::uint64_t order;
    bool operator<(const Far& other) const {
      return std::tie(event.at, order) > std::tie(other.event.at, other.order);
    }
  };

  [[nodiscard]] std::int64_t next_occupied(std::size_t index) const {
    const std::size_t word = index / 64;
    if (const std::uint64_t rest = occupied_[word] >> (index % 64)) return current_ + std::countr_zero(rest);
    if (occupied_words_ == 0) return never;
    const std::size_t ahead = std::countr_zero(std::rotr(occupied_words_, static_cast<int>(word + 1))) + 1;
    const std::size_t distance = ahead * 64 + std::countr_zero(occupied_[(word + ahead) % 64]) - index % 64;
    return current_ + static_cast<std::int64_t>(distance);
  }

  void defer(const Event& event);
  void admit_far();

  Pool<Event> pool_;
  std::array<Fifo, slot_count> slots_{};
  std::array<std::uint64_t, 64> occupied_{};
  std::uint64_t occupied_words_ = 0;
  std::int64_t current_ = 0;
  std::priority_queue<Far> far_;
  std::int64_t first_far_ = never;  // its slot
  std::uint64_t far_count_ = 0;
};

}  // namespace ibshare::lab
