#pragma once

#include <span>

#include "fabric/subnet.hpp"
#include "plan/lanes.hpp"

// The site is all that the operator has set up without IBShare. These are the SLs that are its and no
// tenant's, and the lanes that its subnet manager gave them.
namespace ibshare::plan {

struct SiteLane {
  Vl vl{};
  std::uint16_t sls = 0;  // bit n is SL n
  double share = 0;       // of the low table
  VlArbTable high;        // its entries there
  bool reserved = false;  // the policy names one of its SLs, which was not merely found in use
};

// Those that the manager uses or gives out, and SHARP's if the fabric has aggregation nodes. Never SL 0.
std::bitset<sl_count> find_site_sls(const Subnet& subnet);

// The lanes in which `site` has those SLs, without SL 0's. The one that matters most is first.
std::vector<SiteLane> site_lanes(const LaneTables& site, std::bitset<sl_count> sls,
                                 std::bitset<sl_count> reserved);

// As many as the port can spare beside that many classes of tenants' traffic. The others join the last.
std::vector<SiteLane> lanes_to_keep(std::vector<SiteLane> lanes, const PortCapabilities& port,
                                    std::size_t classes);

// Moves the packed lanes out of the way of these, and weighs all together. Sets their part of the SL2VL map
// and the high table, and returns their SLs.
std::uint16_t add_site_lanes(std::span<const SiteLane> lanes, const PortCapabilities& port, Packing& packed,
                             LaneTables& tables);

}  // namespace ibshare::plan
