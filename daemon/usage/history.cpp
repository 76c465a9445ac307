#include "usage/history.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

namespace ibshare::usage {
namespace {

struct Tier {
  std::int64_t width;  // seconds, like the span
  std::int64_t span;
  std::size_t periods = 0;
};
using Tiers = std::array<Tier, 3>;

std::size_t stored_size(const History& history) {
  constexpr std::size_t besides_the_name = 32;
  std::size_t size = 0;
  for (const auto& period : history) {
    for (const auto& [name, tally] : period->tallies) size += name.size() + besides_the_name;
  }
  return size;
}

// What is older than every tier joins the first period.
void join_by_age(History& history, std::int64_t now, Tiers& tiers) {
  History joined;
  std::shared_ptr<Period> growing;
  for (Tier& tier : tiers) tier.periods = 0;
  for (const auto& period : history) {
    const std::int64_t age = std::max<std::int64_t>(0, now - period->start);
    auto* tier = std::ranges::find_if(tiers, [&](const Tier& each) { return age < each.span; });
    const bool timed = tier != tiers.end();
    if (joined.empty() || (timed && joined.back()->start / tier->width != period->start / tier->width)) {
      joined.push_back(period);
      if (timed) ++tier->periods;
      continue;
    }
    if (joined.back() != growing) joined.back() = growing = std::make_shared<Period>(*joined.back());
    for (const auto& [name, tally] : period->tallies) growing->tallies[name] += tally;
  }
  history = std::move(joined);
}

}  // namespace

Tally& Tally::operator+=(const Tally& more) {
  bytes += more.bytes;
  estimated_bytes += more.estimated_bytes;
  short_ms += more.short_ms;
  return *this;
}

std::string parent_of(const std::string& tenant) {
  const std::size_t slash = tenant.rfind('/');
  return slash == std::string::npos ? "" : tenant.substr(0, slash);
}

Period sum(const History& history, double since) {
  if (history.empty()) return {};
  auto first = history.begin();
  while (first + 1 != history.end() && static_cast<double>(first[1]->start) <= since) ++first;
  Tallies own;
  for (auto period = first; period != history.end(); ++period) {
    for (const auto& [name, tally] : (*period)->tallies) own[name] += tally;
  }
  Period all{(*first)->start, own};
  for (const auto& [name, tally] : own) {
    for (std::string outer = parent_of(name); !outer.empty(); outer = parent_of(outer))
      all.tallies[outer] += {tally.bytes, tally.estimated_bytes};
  }
  return all;
}

void thin(History& history, std::int64_t now, std::size_t max_bytes) {
  constexpr std::int64_t hour = 3600;
  constexpr std::int64_t day = 24 * hour;
  Tiers tiers{{{60, hour}, {hour, 35 * day}, {day, 400 * day}}};
  while (true) {
    join_by_age(history, now, tiers);
    if (history.size() <= 1 || stored_size(history) <= max_bytes) return;
    std::ranges::max_element(tiers, {}, &Tier::periods)->span /= 2;
  }
}

void forget(History& history, const std::function<bool(const std::string&)>& exists, std::size_t kept) {
  std::set<std::string> remembered;
  std::set<std::string> lost;
  for (const auto& period : history | std::views::reverse) {
    for (const auto& [name, tally] : period->tallies) {
      if (name.starts_with('-') || exists(name) || remembered.contains(name)) continue;
      (remembered.size() < kept ? remembered : lost).insert(name);
    }
  }
  const auto is_lost = [&](const auto& entry) { return lost.contains(entry.first); };
  for (auto& period : history) {
    if (std::ranges::none_of(period->tallies, is_lost)) continue;
    Period next{period->start};
    for (const auto& [name, tally] : period->tallies) {
      std::string heir = name;
      while (lost.contains(heir)) heir = parent_of(heir);
      next.tallies[heir.empty() ? forgotten : heir] +=
          {tally.bytes, tally.estimated_bytes, heir == name ? tally.short_ms : 0};
    }
    period = std::make_shared<const Period>(std::move(next));
  }
}

}  // namespace ibshare::usage
