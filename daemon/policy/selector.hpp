#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.hpp"
#include "fabric/ids.hpp"

namespace ibshare::policy {

// "gpu[01-16] mlx5_0:1", in lower case.
struct HostSelector {
  std::string hosts;      // a host list, whose names may hold * and ?
  std::string adapters;   // likewise; empty for all
  std::uint8_t port = 0;  // 0 for all
  std::size_t names = 0;  // hosts times adapters, expanded
};

struct PartitionSelector {
  std::uint16_t pkey = 0;  // without the membership bit
};

// "switch:leaf[1-4]": the host ports that are cabled to them.
struct SwitchSelector {
  std::string switches;  // a description, a list of them with wildcards, or a GUID; in lower case
  std::size_t names = 0;
};

// What a member's text means.
using Selector = std::variant<HostSelector, Guid, PartitionSelector, SwitchSelector>;

// "a mlx5_0, b mlx5_0" is two members. Any other text is one.
std::vector<std::string_view> split_member(std::string_view text);

// Of one of those. Errors have no location.
Result<Selector> parse_selector(std::string_view text);

// NAME, if the text is "tenant:NAME", as under `serves`.
std::optional<std::string_view> named_tenant(std::string_view text);

inline bool has_wildcard(std::string_view name) { return name.find_first_of("*?") != std::string_view::npos; }

}  // namespace ibshare::policy
