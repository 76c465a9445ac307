#pragma once

#include "lab/runner/scenario.hpp"

namespace ibshare::testing {

enum class Shape : std::uint8_t { trunk, incast, fat_tree, all_to_all };

// Some tenants start and some stop at `change_at`. Rates are judged from ten periods later to the end.
inline constexpr int change_at = 8;
inline constexpr int judged_from = change_at + 10;
inline constexpr int last_period = judged_from + 10;

// Each sender is one flow group with a name of its own. All links have the same rate.
lab::Scenario random_scenario(Shape shape, std::uint64_t seed);

}  // namespace ibshare::testing
