#include "lab/engine/events.hpp"

namespace ibshare::lab {

EventQueue::EventQueue() : buckets_(std::make_unique<std::array<Bucket, slot_count>>()) {
  for (Bucket& bucket : *buckets_) {
    bucket.widen();
    bucket.next = std::exchange(spare_, &bucket);
  }
}

void EventQueue::Bucket::widen() {
  const std::ptrdiff_t done = first - events.data();
  const std::size_t count = events.size();
  events.resize(std::max<std::size_t>(2 * count, 4));
  first = events.data() + done;
  end = events.data() + count;
  limit = events.data() + events.size();
}

void EventQueue::defer(Picos at, PortId port, std::uint32_t item, EventKind kind, std::uint8_t lane) {
  far_.push({{at, port, item, kind, lane}, far_count_++});
  first_far_ = far_.top().event.at >> slot_shift;
}

std::int64_t EventQueue::next_occupied() const {
  for (std::int64_t slot = current_; slot < current_ + slot_count; slot += 64 - slot % 64) {
    const std::uint64_t rest = occupied_[slot % slot_count / 64] >> (slot % 64);
    if (rest != 0) return slot + std::countr_zero(rest);
  }
  return never;
}

bool EventQueue::advance_far(std::int64_t last) {
  if (current_ >= last) return false;
  current_ = std::min({next_occupied(), first_far_, last});
  while (first_far_ - current_ < slot_count) {
    schedule(far_.top().event);
    far_.pop();
    first_far_ = far_.empty() ? never : far_.top().event.at >> slot_shift;
  }
  return current_ < last;
}

}  // namespace ibshare::lab
