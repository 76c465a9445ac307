#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apply/state.hpp"

namespace ibshare::apply {

enum class Part : std::uint8_t { low_table, high_table, sl2vl, cc_table, cc_setting };
// "vlarb_low", "vlarb_high", "sl2vl", "cc_table", "cc_setting"
std::string_view to_string(Part part);

// One step of a port's change. The next may start only when the device has confirmed this one.
struct Write {
  Part part{};
  VlArbTable table;                   // for the two arbitration tables
  std::vector<std::uint8_t> indexes;  // the input ports or table blocks that differ
  // For SL2VL. A check reads those inputs' maps back; a wildcard gives every input the map of the one listed.
  enum class Form : std::uint8_t { each, wildcard, check } form = Form::each;
  bool operator==(const Write&) const = default;
};

// What the order of writes depends on.
struct PortShape {
  unsigned low_entries = 8;
  unsigned inputs = 1;    // each has an SL2VL map
  bool wildcard = false;  // one Set can write them all
};

// Entries without weight are all alike.
constexpr bool same_entry(VlArbEntry a, VlArbEntry b) {
  return a.weight == b.weight && (a.weight == 0 || a.vl == b.vl);
}
// A missing entry is one without weight.
bool same_table(const VlArbTable& a, const VlArbTable& b);

// The steps from one state to another. Before, between and after them, every lane that an SL maps to and that
// had weight still has it; where the new low table cannot see to that, an interim one does.
std::vector<Write> diff(const LaneState& observed, const LaneState& desired, PortShape shape);
// The table comes before the settings that index it, unless it shrinks.
std::vector<Write> diff(const CcState& observed, const CcState& desired);

LaneState state_of(const LaneTables& tables);
CcState state_of(const AdapterCc& adapter);
CcState state_of(const SwitchCc& setting);

}  // namespace ibshare::apply
