#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace ibshare::cli {

// While it lives, one line on standard error says what is going on and for how long. The line appears only on
// a terminal and after half a second, and is erased at the end. Have one at a time.
class Activity {
 public:
  explicit Activity(std::string text);
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  void say(std::string text);
  // Hold this to print anything else meanwhile. The line comes back below it.
  [[nodiscard]] static std::unique_lock<std::mutex> make_room();

 private:
  void show();

  std::mutex mutex_;
  std::condition_variable ended_;
  std::string text_;
  bool over_ = false;
  std::thread thread_;
};

template <class Work>
auto while_saying(std::string text, Work work) {
  const Activity activity(std::move(text));
  return work();
}

}  // namespace ibshare::cli
