#include "service/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "fabric/topology.hpp"

namespace ibshare::service {
namespace {

constexpr std::array spdlog_levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err};
constexpr std::array journal_priorities{"<7>", "<6>", "<4>", "<3>"};

// The variable is inherited, so it counts only if it names our own standard error.
bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace

void start_logging(Level least) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("ibshared", std::make_shared<spdlog::sinks::stderr_sink_mt>()));
  spdlog::set_pattern(stderr_is_journal() ? "%v" : "%Y-%m-%d %T.%e %l: %v");
  spdlog::set_level(spdlog_levels[raw(least)]);
}

void log(Level level, std::string_view text) {
  static const bool journal = stderr_is_journal();
  spdlog::log(spdlog_levels[raw(level)], "{}{}", journal ? journal_priorities[raw(level)] : "",
              printable(text));
}

}  // namespace ibshare::service
