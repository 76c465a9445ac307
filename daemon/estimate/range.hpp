#pragma once

#include <algorithm>
#include <optional>

#include "fabric/units.hpp"

namespace ibshare::estimate {

// A rate, as far as counters pin it down.
struct Range {
  Gbps least = 0;
  Gbps most = 0;

  [[nodiscard]] Gbps middle() const { return (least + most) / 2; }
  // Its middle is within 3% of either end, or it is too small to show.
  [[nodiscard]] bool narrow() const { return most <= 1.06 * least || most < 0.05; }
  // One number, unless that could be wrong.
  [[nodiscard]] std::optional<Gbps> figure() const {
    return narrow() ? std::optional(least > 0.004 ? middle() : 0) : std::nullopt;
  }
  // Never leaves this range, even for one that lies outside it.
  [[nodiscard]] Range within(Range other) const {
    return {std::clamp(other.least, least, most), std::clamp(std::max(other.least, other.most), least, most)};
  }

  void operator+=(Range more) { *this = {least + more.least, most + more.most}; }
  Range operator*(double factor) const { return {least * factor, most * factor}; }
  bool operator==(const Range&) const = default;
};

}  // namespace ibshare::estimate
