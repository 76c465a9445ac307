#include "cli/activity.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "fabric/units.hpp"

namespace ibshare::cli {

static std::mutex terminal_mutex;
static bool line_shown = false;

Activity::Activity(std::string text) : text_(std::move(text)) {
  const char* terminal = std::getenv("TERM");
  const bool can_erase = terminal == nullptr || std::string_view(terminal) != "dumb";
  if (isatty(STDERR_FILENO) != 0 && can_erase) thread_ = std::thread([this] { show(); });
}

Activity::~Activity() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    over_ = true;
  }
  ended_.notify_one();
  thread_.join();
}

void Activity::say(std::string text) {
  const std::lock_guard lock(mutex_);
  text_ = std::move(text);
}

std::unique_lock<std::mutex> Activity::make_room() {
  std::unique_lock lock(terminal_mutex);
  if (std::exchange(line_shown, false)) std::fputs("\r\033[K", stderr);
  return lock;
}

// With fputs, since fmt::print throws once the terminal has gone.
void Activity::show() {
  using namespace std::chrono_literals;
  const TimePoint start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  const auto ends_within = [&](Duration time) { return ended_.wait_for(lock, time, [&] { return over_; }); };
  if (ends_within(500ms)) return;
  do {
    const double elapsed = seconds(std::chrono::steady_clock::now() - start);
    const auto room = make_room();
    std::fputs(fmt::format("{} ({:.1f} s)", text_, elapsed).c_str(), stderr);
    line_shown = true;
  } while (!ends_within(200ms));
  const auto erased = make_room();
}

}  // namespace ibshare::cli
