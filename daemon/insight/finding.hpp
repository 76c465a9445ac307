#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/ids.hpp"

namespace ibshare::insight {

enum class Stage : std::uint8_t {
  manager,
  capabilities,
  policy,
  tables,
  cc,
  counters,
  guarantees,
  congestion
};

struct StageName {
  std::string_view id;
  std::string_view title;
};

// By Stage.
inline constexpr std::array<StageName, 8> stage_names{{{"manager", "Subnet manager and plugin"},
                                                       {"capabilities", "Capabilities"},
                                                       {"policy", "Policy and members"},
                                                       {"tables", "Tables read back"},
                                                       {"cc", "Congestion control"},
                                                       {"counters", "Counters"},
                                                       {"guarantees", "Guarantees"},
                                                       {"congestion", "Congestion"}}};

enum class Level : std::uint8_t { note, warning, error };
inline constexpr std::array<std::string_view, 3> level_names{"note", "warning", "error"};

struct Finding {
  Stage stage{};
  Level level{};
  std::string id;  // stable, such as "wrong-sl"
  std::string what;
  std::string remedy;  // only a note may have none
  std::vector<TenantId> tenants;
  std::vector<PortId> ports;
};

using Findings = std::vector<Finding>;

}  // namespace ibshare::insight
