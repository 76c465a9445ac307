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
};

// A timing wheel of 4.096 ns slots, with a heap for what lies beyond its 16.8 us. Within a slot events come
// in the order scheduled. They keep their exact times, so rates carry no rounding error.
class EventQueue {
 public:
  [[gnu::always_inline]] void schedule(const Event& event) {
    const std::int64_t slot = std::max(event.at >> slot_shift, current_);
    if (slot - current_ >= slot_count) [[unlikely]] {
      defer(event.at, event.port, event.item, event.kind, event.lane);
      return;
    }
    const auto index = static_cast<std::size_t>(slot) % slot_count;
    Fifo& chunks = slots_[index];
    if (chunks.empty() || pool_[chunks.tail].count == Chunk::capacity) {
      const std::uint32_t id = pool_.allocate();
      pool_[id].count = 0;
      pool_.push(chunks, id);
    }
    Chunk& chunk = pool_[chunks.tail];
    // Field by field: a wide copy of an event that was just put together stalls the processor.
    Event& stored = chunk.events[chunk.count++];
    stored.at = event.at;
    stored.port = event.port;
    stored.item = event.item;
    stored.kind = event.kind;
    stored.lane = event.lane;
    occupied_[index / 64] |= std::uint64_t{1} << (index % 64);
    occupied_words_ |= std::uint64_t{1} << (index / 64);
  }

  // Hands over every event in the slots that end by `end`. The handler may schedule more. In a crowded slot
  // `foresee` is shown each event three times before its turn, with stages 0, 1 and 2.
  template <class Handler, class Foresee>
  void run_until(Picos end, Handler&& handle, Foresee&& foresee) {
    const std::int64_t last = end >> slot_shift;
    while (current_ < last) {
      const auto index = static_cast<std::size_t>(current_) % slot_count;
      while (!slots_[index].empty()) {
        const std::size_t count = gather(slots_[index]);
        for (std::size_t i = 0; i < count; ++i) {
          if (i + stride < count) [[unlikely]] {
            if (i + 3 * stride < count) foresee(batch_[i + 3 * stride], 0);
            if (i + 2 * stride < count) foresee(batch_[i + 2 * stride], 1);
            foresee(batch_[i + stride], 2);
          }
          handle(batch_[i]);
        }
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
  static constexpr std::size_t stride = 2;  // events between stages: about the time of a cache miss
  static constexpr int slot_shift = 12;
  static constexpr std::int64_t slot_count = 64 * 64;

  struct Chunk {
    static constexpr std::uint32_t capacity = 13;  // five cache lines
    std::uint32_t next = nil;
    std::uint32_t count = 0;
    std::array<Event, capacity> events;
  };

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

  // Empties a slot into the batch, and returns how many events it held.
  std::size_t gather(Fifo& chunks) {
    std::size_t count = 0;
    while (!chunks.empty()) {
      const std::uint32_t id = pool_.pop(chunks);
      const Chunk& chunk = pool_[id];
      if (count + Chunk::capacity > batch_.size()) [[unlikely]] {
        widen_batch();
      }
      batch_[count++] = chunk.events[0];
      for (std::uint32_t i = 1; i < chunk.count; ++i) batch_[count++] = chunk.events[i];
      pool_.release(id);
    }
    return count;
  }

  // Rare, and kept out of the event loop's code.
  void widen_batch();
  void defer(Picos at, PortId port, std::uint32_t item, EventKind kind, std::uint8_t lane);
  void admit_far();

  Pool<Chunk> pool_;
  std::vector<Event> batch_;
  std::array<Fifo, slot_count> slots_{};
  std::array<std::uint64_t, 64> occupied_{};
  std::uint64_t occupied_words_ = 0;
  std::int64_t current_ = 0;
  std::priority_queue<Far> far_;
  std::int64_t first_far_ = never;  // its slot
  std::uint64_t far_count_ = 0;
};

}  // namespace ibshare::lab
