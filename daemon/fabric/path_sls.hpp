#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fabric/ids.hpp"

namespace ibshare {

// Path records between one of `ports` and one of `peers`, either way, get this SL. Without peers, those
// between two of `ports` do.
struct PathRule {
  std::string name;
  Sl sl{};
  std::vector<Guid> ports;  // not empty
  std::vector<Guid> peers;
  // A query that names one of these goes to this rule, even if an earlier one also has both ports.
  std::vector<std::uint16_t> pkeys;
};

// Rules in a form that answers in the time of two binary searches.
struct PathSls {
  struct End {
    Guid port{};
    std::uint32_t rule = 0;
    std::uint8_t sides = 0;  // 1 among the rule's ports, 2 among its peers, 3 both
    auto operator<=>(const End&) const = default;
  };

  static PathSls of(std::span<const PathRule> rules);
  // By the first rule that matches.
  [[nodiscard]] std::optional<Sl> between(Guid a, Guid b) const;

  std::vector<Sl> sls;    // by rule
  std::vector<End> ends;  // sorted
  bool operator==(const PathSls&) const = default;
};

}  // namespace ibshare
