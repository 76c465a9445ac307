#include "fabric/path_sls.hpp"

#include <algorithm>

namespace ibshare {

PathSls PathSls::of(std::span<const PathRule> rules) {
  PathSls paths;
  for (const PathRule& rule : rules) {
    const auto number = static_cast<std::uint32_t>(paths.sls.size());
    const std::uint8_t sides = rule.peers.empty() ? 3 : 1;
    paths.sls.push_back(rule.sl);
    for (const Guid port : rule.ports) paths.ends.push_back({port, number, sides});
    for (const Guid port : rule.peers) paths.ends.push_back({port, number, 2});
  }
  std::ranges::sort(paths.ends);
  return paths;
}

std::optional<Sl> PathSls::between(Guid a, Guid b) const {
  const auto others = std::ranges::equal_range(ends, b, {}, &End::port);
  for (const End& end : std::ranges::equal_range(ends, a, {}, &End::port)) {
    const auto other = std::ranges::lower_bound(others, end.rule, {}, &End::rule);
    if (other != others.end() && other->rule == end.rule && (other->sides | end.sides) == 3)
      return sls[end.rule];
  }
  return std::nullopt;
}

}  // namespace ibshare
