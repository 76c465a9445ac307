#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "lab/engine/hardware.hpp"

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
};

// A timing wheel of 4.096 ns slots, with a heap for what lies beyond its 16.8 us. Within a slot events come
// in the order scheduled. They keep their exact times, so rates carry no rounding error.
class EventQueue {
 public:
  EventQueue();

  [[gnu::always_inline]] void schedule(const Event& event) {
    const std::int64_t slot = std::max(event.at >> slot_shift, current_);
    if (slot - current_ >= slot_count) [[unlikely]] {
      defer(event.at, event.port, event.item, event.kind, event.lane);
      return;
    }
    const auto index = static_cast<std::size_t>(slot) % slot_count;
    Bucket* bucket = slots_[index];
    if (bucket == nullptr) {
      slots_[index] = bucket = std::exchange(spare_, spare_->next);
      occupied_[index / 64] |= std::uint64_t{1} << (index % 64);
    } else if (bucket->end == bucket->limit) [[unlikely]] {
      bucket->widen();
    }
    // Field by field: a wide copy of an event that was just put together stalls the processor.
    Event& stored = *bucket->end++;
    stored.at = event.at;
    stored.port = event.port;
    stored.item = event.item;
    stored.kind = event.kind;
    stored.lane = event.lane;
  }

  // Hands over every event in the slots that end by `end`. The handler may schedule more, which may move the
  // event. In a crowded slot `foresee` is shown events four times before their turn, with stages 0 to 3.
  template <class Handler, class Foresee>
  void run_until(Picos end, Handler&& handle, Foresee&& foresee) {
    const std::int64_t last = end >> slot_shift;
    while (advance(last)) {
      const auto index = static_cast<std::size_t>(current_) % slot_count;
      Bucket& bucket = *slots_[index];
      do {
        const Event* event = bucket.first++;
        if (bucket.end - event > 4 * stride) [[unlikely]] {
          foresee(event[4 * stride], 0);
          foresee(event[3 * stride], 1);
          foresee(event[2 * stride], 2);
          foresee(event[stride], 3);
        }
        handle(*event);
      } while (bucket.first != bucket.end);
      bucket.first = bucket.end = bucket.events.data();
      bucket.next = std::exchange(spare_, &bucket);
      slots_[index] = nullptr;
      occupied_[index / 64] ^= std::uint64_t{1} << (index % 64);
    }
  }

  [[nodiscard]] bool empty() const { return next_occupied() == never && far_.empty(); }

 private:
  static constexpr std::ptrdiff_t stride = 3;  // events between stages: about the time of a cache miss
  static constexpr int slot_shift = 12;
  static constexpr std::int64_t slot_count = 64 * 64;

  // One slot's events. The bucket freed last is used next, so the few in use stay in cache.
  struct Bucket {
    Event* first = nullptr;  // of those not yet handed over
    Event* end = nullptr;
    Event* limit = nullptr;
    Bucket* next = nullptr;  // among the spare ones
    std::vector<Event> events;

    void widen();
  };

  struct Far {
    Event event;
    std::uint64_t order;
    bool operator<(const Far& other) const {
      return std::tie(event.at, order) > std::tie(other.event.at, other.order);
    }
  };

  // Moves on to the next slot with events. If there is none before `last`, moves there and returns false.
  [[gnu::always_inline]] bool advance(std::int64_t last) {
    const auto index = static_cast<std::size_t>(current_) % slot_count;
    const std::uint64_t here = occupied_[index / 64] >> (index % 64);
    const std::uint64_t ahead = occupied_[(index / 64 + 1) % 64] << 1 << (63 - index % 64);
    const std::uint64_t window = here | ahead;
    const std::int64_t next = current_ + std::countr_zero(window);
    if (window == 0 || next >= last || first_far_ - next < slot_count) [[unlikely]] {
      return advance_far(last);
    }
    current_ = next;
    return true;
  }

  // Rare, and kept out of the event loop's code.
  bool advance_far(std::int64_t last);
  [[nodiscard]] std::int64_t next_occupied() const;
  void defer(Picos at, PortId port, std::uint32_t item, EventKind kind, std::uint8_t lane);

  std::int64_t current_ = 0;
  std::int64_t first_far_ = never;  // its slot
  Bucket* spare_ = nullptr;
  std::array<std::uint64_t, 64> occupied_{};
  std::array<Bucket*, slot_count> slots_{};
  std::unique_ptr<std::array<Bucket, slot_count>> buckets_;
  std::priority_queue<Far> far_;
  std::uint64_t far_count_ = 0;
};

}  // namespace ibshare::lab
