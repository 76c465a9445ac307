#include "formats/moment.hpp"

#include <cstring>
#include <ctime>

#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

std::optional<double> calendar_time(const std::string& text) {
  std::tm parts{.tm_isdst = -1};
  const char* rest = strptime(text.c_str(), "%Y-%m-%d", &parts);
  // A year of two digits would be taken for the first century's.
  if (rest == nullptr || parts.tm_year < 70) return std::nullopt;
  if (*rest == 'T' || *rest == ' ') rest = strptime(rest + 1, "%H:%M", &parts);
  if (rest != nullptr && *rest == ':') rest = strptime(rest + 1, "%S", &parts);
  if (rest != nullptr && *rest == '.') rest += std::strspn(rest + 1, "0123456789") + 1;
  const bool zoned = rest != nullptr && *rest != '\0';
  if (zoned) rest = strptime(rest, " %z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const int day = parts.tm_mday;
  const long offset = parts.tm_gmtoff;
  const std::time_t time = zoned ? timegm(&parts) - offset : std::mktime(&parts);
  return parts.tm_mday == day ? std::optional<double>(time) : std::nullopt;
}

}  // namespace

Result<double> parse_moment(std::string_view text, double now) {
  constexpr double day = 86'400;
  // A smaller number is more likely to lack its unit.
  constexpr double least_unix_time = 1e9;
  text = trim(text);
  std::optional<double> time = calendar_time(std::string(text));
  if (const auto number = parse_number(text)) {
    if (*number >= least_unix_time || *number == 0) time = *number;
  } else if (const auto ago = parse_duration(text)) {
    time = now - seconds(*ago);
  } else if (const auto days = parse_number(text.substr(0, text.size() - 1)); days && text.ends_with('d')) {
    time = now - *days * day;
  }
  if (!time)
    return fail({}, quote(text) + " is not a time",
                "write it like 2026-03-01, '2026-03-01 14:00', 24h or 30d");
  if (*time > now + 60) return fail({}, quote(text) + " is in the future", "give a time that has passed");
  return *time;
}

}  // namespace ibshare::formats
