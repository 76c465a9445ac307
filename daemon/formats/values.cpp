#include "formats/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "formats/text.hpp"

namespace ibshare::formats {
namespace {

struct Quantity {
  double amount = 0;
  std::string_view unit;
};

Result<Quantity> split_quantity(std::string_view text, std::string_view example) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  Quantity quantity;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), quantity.amount);
  if (error != std::errc{} || !std::isfinite(quantity.amount)) {
    return fail({}, quote(text) + " is not a number", fmt::format("write it like {}", example));
  }
  quantity.unit = trim(digits.substr(end - digits.data()));
  if (quantity.unit.starts_with(',')) {
    return fail({}, quote(text) + " has a comma, which may mark decimals or thousands",
                "write a point for decimals, and nothing between thousands");
  }
  return quantity;
}

Result<Quantity> split_amount(std::string_view text, std::string_view example) {
  auto quantity = split_quantity(text, example);
  if (quantity && quantity->amount < 0) return fail({}, quote(text) + " is negative", "write 0 or more");
  return quantity;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::optional<double> nanoseconds_in(std::string_view unit) {
  if (is_one_of(unit, {"ns", "nsec"})) return 1;
  if (is_one_of(unit, {"us", "usec", "\u00b5s", "\u03bcs"})) return 1e3;
  if (is_one_of(unit, {"ms", "msec"})) return 1e6;
  if (is_one_of(unit, {"s", "sec"})) return 1e9;
  if (is_one_of(unit, {"m", "min"})) return 60e9;
  if (unit == "h") return 3600e9;
  return std::nullopt;
}

}  // namespace

Result<double> parse_number(std::string_view text) {
  IBSHARE_TRY(quantity, split_quantity(text, "4 or 0.5"));
  if (!quantity.unit.empty())
    return fail({}, quote(text) + " is not a plain number", "write it like 4 or 0.5");
  return quantity.amount;
}

Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  std::string_view digits = trim(text);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  digits.remove_prefix(hexadecimal ? 2 : digits.starts_with('+') ? 1 : 0);
  if (digits.ends_with(".0")) digits.remove_suffix(2);
  std::int64_t value = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value, hexadecimal ? 16 : 10);
  if (error == std::errc{} && end == last && value >= least && value <= most) return value;
  const bool whole = end == last && error != std::errc::invalid_argument;
  return fail({}, quote(text) + (whole ? " is out of range" : " is not a whole number"),
              fmt::format("write a number from {} to {}", least, most));
}

Result<std::uint64_t> parse_c_number(std::string_view text) {
  Scanner scanner(text);
  const int base = Scanner(text).take("0x") ? 16 : scanner.rest().starts_with('0') ? 8 : 10;
  const auto value = scanner.number(base);
  if (!value || !scanner.rest().empty())
    return fail({}, quote(text) + " is not a whole number", "write it like 64 or 0x40");
  return *value;
}

Result<bool> parse_bool(std::string_view text) {
  const std::string word = lower(trim(text));
  if (is_one_of(word, {"true", "yes", "on"})) return true;
  if (is_one_of(word, {"false", "no", "off"})) return false;
  return fail({}, quote(text) + " is neither true nor false", "write one of the two");
}

Result<Gbps> parse_rate(std::string_view text) {
  IBSHARE_TRY(quantity, split_amount(text, "20 Gb/s"));
  if (quantity.unit.empty()) {
    return fail({}, quote(text) + " has no unit", fmt::format("write it like {:g} Gb/s", quantity.amount));
  }
  std::string unit = lower(quantity.unit);
  std::erase(unit, ' ');
  constexpr std::array<double, 4> in_a_gigabit{1e6, 1e3, 1, 1e-3};
  const std::size_t prefix = std::string_view("kmgt").find(unit[0]);
  const std::string_view name = std::string_view(unit).substr(1, unit.find_first_of("/p", 1) - 1);
  const std::string_view per = std::string_view(unit).substr(1 + name.size());
  if (prefix == std::string_view::npos || !is_one_of(name, {"b", "bit", "bits", "byte", "bytes"}) ||
      !is_one_of(per, {"", "/s", "/sec", "ps"})) {
    return fail({}, quote(text) + " is not a rate in a known unit", "write Mb/s, Gb/s or Tb/s");
  }
  const Gbps rate = quantity.amount / in_a_gigabit[prefix];
  if (name.starts_with("by") || (name == "b" && quantity.unit.find('B') != std::string_view::npos)) {
    return fail(
        {}, quote(text) + " reads as bytes, and rates are in bits",
        fmt::format("write {:g} Gb/s if you mean bytes, or {:g} Gb/s if you mean bits", rate * 8, rate));
  }
  if (rate > 1e6) return fail({}, quote(text) + " is faster than any fabric", "check the unit");
  return rate;
}

Result<double> parse_percentage(std::string_view text) {
  IBSHARE_TRY(quantity, split_amount(text, "30%"));
  if (quantity.unit != "%") return fail({}, quote(text) + " is not a percentage", "write it like 30%");
  if (quantity.amount > 100) return fail({}, quote(text) + " is more than the whole", "write 100% or less");
  return quantity.amount / 100;
}

Result<Duration> parse_duration(std::string_view text) {
  IBSHARE_TRY(quantity, split_amount(text, "20ms"));
  if (quantity.unit.empty() && quantity.amount == 0) return Duration{};
  const std::optional<double> scale = nanoseconds_in(lower(quantity.unit));
  if (!scale) {
    return fail({}, quote(text) + (quantity.unit.empty() ? " has no unit" : " is not a time in a known unit"),
                "write ns, us, ms, s, min or h");
  }
  if (quantity.amount * *scale > 1e18) return fail({}, quote(text) + " is too long a time", "check the unit");
  return Duration{std::llround(quantity.amount * *scale)};
}

Result<Guid> parse_guid(std::string_view text) {
  std::string digits = lower(trim(text));
  const bool prefixed = digits.starts_with("0x");
  const bool grouped = std::erase(digits, ':') > 0;
  if (prefixed) digits.erase(0, 2);
  std::uint64_t value = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value, 16);
  if (error != std::errc{} || end != last || digits.size() > 16 ||
      (digits.size() < 16 && (grouped || !prefixed))) {
    return fail({}, quote(text) + " is not a GUID", "write 16 hexadecimal digits, like 0x0002c90300080e85");
  }
  return Guid{value};
}

Result<LinkType> parse_link_type(std::string_view text) {
  Scanner scanner(text);
  const auto width = scanner.number();
  const auto speed = !width || scanner.take("x") ? parse_speed(scanner.rest()) : std::nullopt;
  constexpr std::array<std::uint64_t, 5> widths{1, 2, 4, 8, 12};
  if (speed && std::ranges::count(widths, width.value_or(4)) == 1)
    return LinkType{static_cast<std::uint8_t>(width.value_or(4)), *speed};
  return fail({}, quote(text) + " is not a width and speed",
              "write 1x, 2x, 4x, 8x or 12x, then SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR or XDR");
}

std::string format_duration(Duration duration) {
  const auto count = static_cast<double>(duration.count());
  if (count < 1e3) return fmt::format("{:.4g} ns", count);
  if (count < 1e6) return fmt::format("{:.4g} us", count / 1e3);
  if (count < 1e9) return fmt::format("{:.4g} ms", count / 1e6);
  return fmt::format("{:.4g} s", count / 1e9);
}

}  // namespace ibshare::formats
