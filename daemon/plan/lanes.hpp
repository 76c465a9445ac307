#pragma once

#include <span>

#include "fabric/settings.hpp"
#include "fabric/subnet.hpp"
#include "tables/table_search.hpp"

namespace ibshare::plan {

// What the tenants on one SL ask of a link, as fractions of it.
struct SlWish {
  Sl sl{};
  double share = 0;
  double floor = 0;
  std::optional<int> max_wait_bytes;
  TenantId family{};  // the outermost tenant; when lanes are short, its nested tenants share one
};

// Packs SLs onto a port's lanes and finds the table for all of them busy. SL0 comes first among the wishes;
// it and every SL without a wish go to VL0.
//
// CC cannot mend an error between lanes, since each lane marks only for its own queue. So where CC can divide
// a lane, only as many lanes are used as the table can weigh accurately.
LaneTables pack_lanes(std::span<const SlWish> wishes, const PortCapabilities& port, bool cc_divides);

// The wishes added up by lane, in order of lane.
std::vector<tables::LaneWish> lane_wishes(std::span<const SlWish> wishes, const Sl2Vl& sl2vl);

}  // namespace ibshare::plan
