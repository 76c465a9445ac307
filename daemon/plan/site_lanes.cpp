#include "plan/site_lanes.hpp"

#include <algorithm>

namespace ibshare::plan {

std::bitset<sl_count> find_site_sls(const Subnet& subnet) {
  // No standard attribute tells which SL SHARP streams on. Other sites name theirs in reserved_sls.
  constexpr std::size_t sharp_sl = 1;
  const auto aggregates = [](const Node& node) {
    return node.description.find("Aggregation Node") != std::string::npos;
  };
  std::bitset<sl_count> sls = subnet.site_sls;
  if (std::ranges::any_of(subnet.fabric.nodes(), aggregates)) sls.set(sharp_sl);
  return sls.reset(0);
}

std::vector<SiteLane> site_lanes(const LaneTables& site, std::bitset<sl_count> sls,
                                 std::bitset<sl_count> reserved) {
  std::vector<SiteLane> lanes;
  for (std::size_t sl = 1; sl < sl_count; ++sl) {
    const Vl vl = site.sl2vl[sl];
    // VL0 is the default tenant's, and VL15 is no data lane.
    if (!sls[sl] || vl == site.sl2vl[0] || vl == Vl{0} || vl == Vl{15}) continue;
    auto lane = std::ranges::find(lanes, vl, &SiteLane::vl);
    if (lane == lanes.end()) {
      lane = lanes.insert(lane, {.vl = vl, .share = tables::table_share(site.low, vl)});
      std::ranges::copy_if(site.high, std::back_inserter(lane->high),
                           [&](VlArbEntry entry) { return entry.vl == vl && entry.weight > 0; });
    }
    lane->sls |= 1U << sl;
    lane->reserved |= reserved[sl];
  }
  std::ranges::stable_sort(lanes, std::greater{},
                           [](const SiteLane& lane) { return std::pair(lane.reserved, !lane.high.empty()); });
  return lanes;
}

std::vector<SiteLane> lanes_to_keep(std::vector<SiteLane> lanes, const PortCapabilities& port,
                                    std::size_t classes) {
  const std::size_t all = std::min(port.lanes, port.low_entries);
  std::erase_if(lanes, [&](const SiteLane& lane) { return raw(lane.vl) >= port.lanes; });
  // Of two lanes, the tenants give one up only on the operator's word.
  const std::size_t most = std::max(
      {all - std::min(all, classes), (all - 1) / 2, std::size_t{!lanes.empty() && lanes.front().reserved}});
  for (std::size_t i = most; most > 0 && i < lanes.size(); ++i) {
    lanes[most - 1].sls |= lanes[i].sls;
    lanes[most - 1].share += lanes[i].share;
  }
  lanes.resize(std::min(lanes.size(), most));
  return lanes;
}

std::uint16_t add_site_lanes(std::span<const SiteLane> lanes, const PortCapabilities& port, Packing& packed,
                             LaneTables& tables) {
  if (lanes.empty()) return 0;
  std::vector<Vl> moved_to;
  for (std::uint8_t vl = 0; moved_to.size() < packed.lanes.size(); ++vl) {
    if (std::ranges::count(lanes, Vl{vl}, &SiteLane::vl) == 0) moved_to.push_back(Vl{vl});
  }
  for (Vl& vl : packed.lane_of) vl = moved_to[raw(vl)];

  // Guarantees come before the site's weights, and every lane needs an entry.
  double spare = 1;
  double asked = 0;
  for (const tables::LaneWish& wish : packed.lanes) spare -= wish.floor + 0.06;
  for (const SiteLane& lane : lanes) asked += lane.share;
  const double given = std::clamp(spare, 0.0, asked);
  for (tables::LaneWish& wish : packed.lanes) {
    wish.vl = moved_to[raw(wish.vl)];
    wish.share = std::max(wish.share * (1 - given), wish.floor);
  }
  std::uint16_t sls = 0;
  for (const SiteLane& lane : lanes) {
    const double share = asked > 0 ? lane.share * given / asked : 0;
    // The floor keeps the weight while the loop finds the lane idle, and leaves room for rounding.
    packed.lanes.push_back({.vl = lane.vl, .share = std::max(share, 1e-3), .floor = 0.9 * share});
    tables.high.insert(tables.high.end(), lane.high.begin(), lane.high.end());
    InputLane{.vl = lane.vl, .sls = lane.sls}.apply_to(tables.sl2vl);
    sls |= lane.sls;
  }
  tables.high.resize(std::min<std::size_t>(tables.high.size(), port.high_entries));
  std::ranges::sort(packed.lanes, {}, &tables::LaneWish::vl);
  packed.table = tables::best_table(packed.lanes, port.low_entries);
  return sls;
}

}  // namespace ibshare::plan
