#include "formats/host_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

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

// "01-03,7", of numbers as written, sorted by length and then value.
std::string fold_numbers(const std::set<std::pair<std::size_t, std::string>>& numbers) {
  std::string text;
  for (auto first = numbers.begin(); first != numbers.end();) {
    auto last = first;
    const auto successor = [&] { return fmt::format("{:0{}}", std::stoull(last->second) + 1, first->first); };
    while (std::next(last) != numbers.end() && std::next(last)->second == successor()) ++last;
    text += (text.empty() ? "" : ",") + first->second + (last == first ? "" : "-" + last->second);
    first = std::next(last);
  }
  return text;
}

// With each name's `index`th number in brackets.
std::vector<std::string> fold_at(const std::vector<std::string_view>& names, std::size_t index) {
  constexpr std::string_view digits = "0123456789";
  std::vector<std::string> lists;
  std::map<std::pair<std::string_view, std::string_view>, std::set<std::pair<std::size_t, std::string>>>
      groups;
  for (const std::string_view name : names) {
    std::size_t start = 0;
    std::size_t end = 0;
    for (std::size_t skipped = 0; skipped <= index; ++skipped) {
      start = std::min(name.find_first_of(digits, end), name.size());
      end = std::min(name.find_first_not_of(digits, start), name.size());
    }
    if (end == start || end - start > 18) {
      lists.emplace_back(name);
    } else {
      groups[{name.substr(0, start), name.substr(end)}].emplace(end - start, name.substr(start, end - start));
    }
  }
  for (const auto& [around, numbers] : groups) {
    lists.push_back(fmt::format(fmt::runtime(numbers.size() > 1 ? "{}[{}]{}" : "{}{}{}"), around.first,
                                fold_numbers(numbers), around.second));
  }
  return lists;
}

}  // namespace

std::vector<std::string> fold_host_names(const std::set<std::string>& names) {
  std::map<std::vector<std::string_view>, std::vector<std::string_view>> by_shape;
  for (const std::string& name : names) by_shape[split(name, "0123456789")].push_back(name);
  std::vector<std::string> lists;
  for (const auto& [words, alike] : by_shape) {
    std::vector<std::string> best = fold_at(alike, 0);
    for (std::size_t index = 1; index <= words.size(); ++index) {
      if (auto folded = fold_at(alike, index); folded.size() <= best.size()) best = std::move(folded);
    }
    lists.insert(lists.end(), best.begin(), best.end());
  }
  return lists;
}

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
