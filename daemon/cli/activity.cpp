#include "cli/activity.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <utility>

#include "cli/output.hpp"
#include "fabric/units.hpp"

namespace ibshare::cli {

static std::mutex terminal_mutex;  // also guards an Activity's text
static bool line_shown = false;

static void erase_activity_line() {
  if (std::exchange(line_shown, false)) std::fputs("\r\033[K", stderr);
}

Activity::Activity(std::string text) : text_(std::move(text)) {
  if (takes_escapes(STDERR_FILENO)) thread_ = std::jthread([this](const std::stop_token& end) { show(end); });
}

void Activity::say(std::string text) {
  const std::lock_guard lock(terminal_mutex);
  text_ = std::move(text);
}

std::unique_lock<std::mutex> Activity::make_room() {
  std::unique_lock lock(terminal_mutex);
  erase_activity_line();
  return lock;
}

// With fputs, since fmt::print throws once the terminal has gone.
void Activity::show(const std::stop_token& ended) const {
  using namespace std::chrono_literals;
  const TimePoint start = std::chrono::steady_clock::now();
  std::unique_lock lock(terminal_mutex);
  std::condition_variable_any timer;
  const auto is_over = [&] { return ended.stop_requested(); };
  for (auto pause = 500ms; !timer.wait_for(lock, ended, pause, is_over); pause = 200ms) {
    const double elapsed = seconds(std::chrono::steady_clock::now() - start);
    erase_activity_line();
    std::fputs(fmt::format("{} ({:.1f} s)", text_, elapsed).c_str(), stderr);
    line_shown = true;
  }
  erase_activity_line();
}

}  // namespace ibshare::cli
