#pragma once

#include <mutex>
#include <string>
#include <thread>

namespace ibshare::cli {

// While it lives, one line on standard error says what is going on and for how long. The line appears only on
// a terminal and after half a second, and is erased at the end. Have one at a time.
class Activity {
 public:
  explicit Activity(std::string text);
  Activity(const Activity&) = delete;

  void say(std::string text);
  // Hold this to print anything else meanwhile. The line comes back below it.
  [[nodiscard]] static std::unique_lock<std::mutex> make_room();

 private:
  void show(const std::stop_token& ended) const;

  std::string text_;
  std::jthread thread_;
};

template <class Work>
auto while_saying(std::string text, Work work) {
  const Activity activity(std::move(text));
  return work();
}

}  // namespace ibshare::cli
