#pragma once

#include <span>

#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"
#include "tables/table_search.hpp"

namespace ibshare::plan {

// Traffic that a port can tell from all other, and so can give a lane: that of one SL, or that of one
// tenant's input ports.
struct TrafficClass {
  double share = 0;   // of the link, with every class busy
  double floor = 0;   // the part of the link that is guaranteed to it
  double inputs = 0;  // how many it arrives on
  std::optional<int> max_wait_bytes;
  TenantId family{};      // the outermost tenant; when lanes are short, its nested tenants may share one
  bool by_input = false;  // all of it comes on inputs that are its alone
};

struct Packing {
  std::vector<Vl> lane_of;              // by class
  std::vector<tables::LaneWish> lanes;  // the classes added up
  VlArbTable table;                     // for all of them busy
};

// Packs classes onto a port's lanes. The first is SL0's, and gets VL0; lanes are numbered by their first
// class.
//
// A lane serves its inputs in turn, so without CC those share one whose shares per input are alike. CC can
// divide a lane finely but cannot mend an error between lanes, since each lane marks only for its own queue.
// So with it, only as many lanes are used as the table can weigh accurately.
Packing pack_lanes(std::span<const TrafficClass> classes, const PortCapabilities& port, bool cc_divides);

}  // namespace ibshare::plan
