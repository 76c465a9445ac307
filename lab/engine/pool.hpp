#pragma once

#include <cstdint>
#include <vector>

namespace ibshare::lab {

inline constexpr std::uint32_t nil = 0xffffffff;

// A first-in first-out list of a Pool's items.
struct Fifo {
  std::uint32_t head = nil;
  std::uint32_t tail = nil;

  [[nodiscard]] bool empty() const { return head == nil; }
};

// Items named by index and chained through their `next` member. The one freed last is reused first, so a
// run allocates only while it grows and stays in cache. allocate() invalidates references.
template <class T>
class Pool {
 public:
  std::uint32_t allocate() {
    if (free_ == nil) [[unlikely]] {
      return grow();
    }
    const std::uint32_t id = free_;
    free_ = items_[id].next;
    return id;
  }
  void release(std::uint32_t id) {
    items_[id].next = free_;
    free_ = id;
  }
  T& operator[](std::uint32_t id) { return items_[id]; }
  const T& operator[](std::uint32_t id) const { return items_[id]; }

  void push(Fifo& fifo, std::uint32_t id) {
    items_[id].next = nil;
    (fifo.empty() ? fifo.head : items_[fifo.tail].next) = id;
    fifo.tail = id;
  }
  std::uint32_t pop(Fifo& fifo) {
    const std::uint32_t id = fifo.head;
    fifo.head = items_[id].next;
    return id;
  }

 private:
  [[gnu::noinline]] std::uint32_t grow() {
    items_.emplace_back();
    return static_cast<std::uint32_t>(items_.size() - 1);
  }

  std::vector<T> items_;
  std::uint32_t free_ = nil;
};

}  // namespace ibshare::lab
