#pragma once

#include <array>

#include "lab/runner/run.hpp"

namespace ibshare::lab {

// One way to share a fabric.
struct Scheme {
  std::string_view name;
  std::string_view title;
  Control control;
  SwitchKind switches;
};

inline constexpr std::array<Scheme, 7> schemes{{
    {"ibshare", "IBShare", Control::ibshare, SwitchKind::infiniband},
    {"none", "Unmanaged", Control::none, SwitchKind::infiniband},
    {"reservation", "Reservation", Control::reservation, SwitchKind::infiniband},
    {"static", "One static table", Control::static_table, SwitchKind::infiniband},
    {"fbicm", "FBICM switches", Control::none, SwitchKind::fbicm},
    {"int", "INT switches", Control::none, SwitchKind::telemetry},
    {"pause", "INT with pause", Control::none, SwitchKind::pause},
}};

struct Contender {
  Scheme scheme;
  Outcome outcome;
};

std::string compare_text(const Scenario& scenario, const std::vector<Contender>& contenders);
std::string compare_json(const Scenario& scenario, const std::vector<Contender>& contenders);
// A panel for each contender, with the flows' rates stacked over time.
std::string compare_svg(const Scenario& scenario, const std::vector<Contender>& contenders);

}  // namespace ibshare::lab
