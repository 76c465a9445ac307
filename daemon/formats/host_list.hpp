#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace ibshare::formats {

inline constexpr std::size_t max_host_list_names = 1'000'000;

// A Slurm host list in the order written: "gpu[01-03,7],rack[1-2]n[1-4]". A range keeps the width of its
// first number. Wildcards pass through. Errors have no location.
Result<std::vector<std::string>> expand_host_list(std::string_view list);

// Host lists that expand to these names and no others. The names must hold no bracket, comma or wildcard.
std::vector<std::string> fold_host_names(const std::set<std::string>& names);

// How many names that would give, without making them.
Result<std::size_t> count_host_list(std::string_view list);

}  // namespace ibshare::formats
