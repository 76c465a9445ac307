#include "lab/engine/events.hpp"

namespace ibshare::lab {

void EventQueue::defer(const Event& event) {
  far_.push({event, far_count_++});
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
