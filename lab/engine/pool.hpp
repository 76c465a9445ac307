#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <iterator>
#include <vector>

namespace ibshare::lab {

inline constexpr std::uint32_t nil = 0xffffffff;

// Makes room for that many items, on huge pages if the system will give them. A large fabric's state is
// visited at random, and on small pages most visits miss the TLB.
template <class T>
void reserve_on_huge_pages(std::vector<T>& items, std::size_t capacity) {
  constexpr std::uintptr_t page = 2 << 20;
  std::vector<T> larger;
  larger.reserve(capacity);
  const auto address = reinterpret_cast<std::uintptr_t>(larger.data());
  const std::uintptr_t first = (address + page - 1) / page * page;
  const std::uintptr_t last = (address + capacity * sizeof(T)) / page * page;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
  std::move(items.begin(), items.end(), std::back_inserter(larger));
  items = std::move(larger);
}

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
    if (items_.size() == items_.capacity()) reserve_on_huge_pages(items_, 2 * items_.size() + 64);
    items_.emplace_back();
    return static_cast<std::uint32_t>(items_.size() - 1);
  }

  std::vector<T> items_;
  std::uint32_t free_ = nil;
};

}  // namespace ibshare::lab
