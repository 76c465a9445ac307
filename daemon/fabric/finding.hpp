#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "fabric/ids.hpp"

namespace ibshare {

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

// An error among the daemon's own findings makes its state `degraded`.
enum class Severity : std::uint8_t { note, warning, error };
inline constexpr std::array<std::string_view, 3> severity_names{"note", "warning", "error"};

// Something that an operator should know, for as long as it holds.
struct Finding {
  Stage stage{};
  Severity severity{};
  std::string id;  // stable, such as "wrong-sl"
  std::string what;
  std::string remedy;  // only a note may have none
  std::vector<TenantId> tenants;
  std::vector<PortId> ports;
  bool blocks_writes = false;
};

using Findings = std::vector<Finding>;

inline Finding finding(Stage stage, Severity severity, std::string id, const Error& why) {
  return {stage, severity, std::move(id), Error{why.where, why.what}.text(), why.remedy};
}

}  // namespace ibshare
