#include "formats/host_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"

namespace ibshare::formats {
namespace {

// A node description holds 64 bytes; a node-name-map entry may be a full domain name.
constexpr std::size_t longest_host_name = 255;

struct NumberRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;
};

// Literal text, then one number out of the ranges if there are any.
struct NamePart {
  std::string_view literal;
  std::vector<NumberRange> ranges;
};

struct HostList {
  std::vector<std::vector<NamePart>> patterns;
  std::size_t names = 0;
};

Result<std::vector<NumberRange>> parse_ranges(std::string_view inside) {
  std::vector<NumberRange> ranges;
  for (const std::string_view piece : split(inside, ",")) {
    Scanner scanner(piece);
    const auto first = scanner.number();
    const auto last = scanner.take("-") ? scanner.number() : first;
    const std::size_t width = std::min(piece.find_first_not_of("0123456789"), piece.size());
    if (!first || !last || !scanner.rest().empty() || width > 18 || *last >= 1'000'000'000'000'000'000U) {
      return fail({}, quote(piece) + " is not a number or a range", "write brackets like gpu[001-128,200]");
    }
    if (*first > *last)
      return fail({}, "the range " + quote(piece) + " runs backwards", "put the lower number first");
    ranges.push_back({*first, *last, width});
  }
  if (ranges.empty())
    return fail({}, "a host list has empty brackets", "write brackets like gpu[001-128,200]");
  return ranges;
}

// Consumes one pattern and the comma after it.
Result<std::vector<NamePart>> take_pattern(std::string_view& rest) {
  std::vector<NamePart> parts;
  const std::string_view whole = rest;
  std::size_t length = 0;
  for (bool more = true; more;) {
    const std::size_t stop = std::min(rest.find_first_of("[],"), rest.size());
    NamePart& part = parts.emplace_back(NamePart{rest.substr(0, stop)});
    more = stop < rest.size() && rest[stop] != ',';
    std::size_t end = stop;
    if (more) {
      end = rest.find(']', stop);
      if (end == stop || end == std::string_view::npos) {
        return fail({}, "the brackets in " + quote(whole) + " do not pair up",
                    "write it like \"gpu[001-128,200]\", in quotes");
      }
      IBSHARE_TRY(ranges, parse_ranges(rest.substr(stop + 1, end - stop - 1)));
      part.ranges = std::move(ranges);
      length += part.ranges.front().width;
    }
    length += part.literal.size();
    if (length > longest_host_name)
      return fail({}, quote(whole) + " is too long for a host name", "shorten it");
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  parts.back().literal = trim(parts.back().literal);
  return parts;
}

Result<HostList> parse_host_list(std::string_view text) {
  HostList list;
  for (std::string_view rest = trim(text); !rest.empty(); rest = trim(rest)) {
    IBSHARE_TRY(parts, take_pattern(rest));
    if (parts.size() == 1 && parts[0].literal.empty()) continue;
    double names = 1;
    for (const NamePart& part : parts) {
      double choices = 0;
      for (const NumberRange& range : part.ranges)
        choices += static_cast<double>(range.last - range.first + 1);
      names *= std::max(choices, 1.0);
    }
    if (names + static_cast<double>(list.names) > max_host_list_names) {
      return fail(
          {}, fmt::format("{} expands to more than the limit of {} names", quote(text), max_host_list_names),
          "narrow the ranges, or use a wildcard");
    }
    list.names += static_cast<std::size_t>(names);
    list.patterns.push_back(std::move(parts));
  }
  if (list.names == 0) return fail({}, "the host list is empty", "name at least one host");
  return list;
}

void expand_parts(std::span<const NamePart> parts, std::string name, std::vector<std::string>& names) {
  name += parts.front().literal;
  if (parts.size() == 1) return names.push_back(std::move(name));
  for (const NumberRange& range : parts.front().ranges) {
    for (std::uint64_t number = range.first; number <= range.last; ++number) {
      expand_parts(parts.subspan(1), fmt::format("{}{:0{}}", name, number, range.width), names);
    }
  }
}

}  // namespace

Result<std::vector<std::string>> expand_host_list(std::string_view list) {
  IBSHARE_TRY(parsed, parse_host_list(list));
  std::vector<std::string> names;
  names.reserve(parsed.names);
  for (const auto& parts : parsed.patterns) expand_parts(parts, {}, names);
  return names;
}

Result<std::size_t> count_host_list(std::string_view list) {
  IBSHARE_TRY(parsed, parse_host_list(list));
  return parsed.names;
}

}  // namespace ibshare::formats
