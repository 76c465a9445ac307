#include "lab/engine/events.hpp"

namespace ibshare::lab {

void EventQueue::widen_batch() { batch_.resize(2 * batch_.size() + Chunk::capacity); }

void EventQueue::defer(Picos at, PortId port, std::uint32_t item, EventKind kind, std::uint8_t lane) {
  far_.push({{at, port, item, kind, lane}, far_count_++});
  first_far_ = far_.top().event.at >> slot_shift;
}

void EventQueue::admit_far() {
  while (first_far_ - current_ < slot_count) {
    schedule(far_.top().event);
    far_.pop();
    first_far_ = far_.empty() ? never : far_.top().event.at >> slot_shift;
  }
}

}  // namespace ibshare::lab
