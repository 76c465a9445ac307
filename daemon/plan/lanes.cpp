#include "plan/lanes.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace ibshare::plan {
namespace {

// SLs that will share a lane.
struct Bundle {
  std::bitset<sl_count> sls;
  double share = 0;
  double floor = 0;
  bool bounded_wait = false;

  [[nodiscard]] bool is_default() const { return sls[0]; }
  [[nodiscard]] bool protected_lane() const { return !is_default() && (floor > 0 || bounded_wait); }
  void absorb(const Bundle& other) {
    sls |= other.sls;
    share += other.share;
    floor += other.floor;
    bounded_wait |= other.bounded_wait;
  }
};

// In order of need for a lane: wait bounds, guarantees, shares, and SL0 last.
std::vector<Bundle> make_bundles(std::span<const SlWish> wishes, bool by_family) {
  std::vector<Bundle> bundles;
  std::vector<std::optional<TenantId>> families;
  bundles.reserve(wishes.size());
  families.reserve(wishes.size());
  for (const SlWish& wish : wishes) {
    const Bundle alone{1U << raw(wish.sl), wish.share, wish.floor, wish.max_wait_bytes.has_value()};
    const auto family = by_family && !alone.bounded_wait ? std::optional(wish.family) : std::nullopt;
    const auto sibling = family ? std::ranges::find(families, family) : families.end();
    if (sibling != families.end()) {
      bundles[static_cast<std::size_t>(sibling - families.begin())].absorb(alone);
    } else {
      bundles.push_back(alone);
      families.push_back(family);
    }
  }
  std::ranges::stable_sort(bundles, std::greater{}, [](const Bundle& bundle) {
    return std::tuple(!bundle.is_default(), bundle.bounded_wait, bundle.floor, bundle.share);
  });
  return bundles;
}

// Puts each bundle on the lightest of `count` new lanes.
void deal(std::span<const Bundle> bundles, std::size_t count, std::vector<Bundle>& lanes) {
  const auto first = static_cast<std::ptrdiff_t>(lanes.size());
  for (std::size_t i = 0; i < bundles.size(); ++i) {
    if (i < count) {
      lanes.push_back(bundles[i]);
    } else {
      const auto cost = [](const Bundle& lane) { return std::pair(lane.bounded_wait, lane.share); };
      std::ranges::min_element(lanes.begin() + first, lanes.end(), {}, cost)->absorb(bundles[i]);
    }
  }
}

// The first `kept` bundles go on `kept_lanes` lanes, and the others on `other_lanes` more.
std::vector<Bundle> split(std::span<const Bundle> bundles, std::size_t kept, std::size_t kept_lanes,
                          std::size_t other_lanes) {
  std::vector<Bundle> lanes;
  lanes.reserve(kept_lanes + other_lanes);
  deal(bundles.first(kept), kept_lanes, lanes);
  deal(bundles.subspan(kept), other_lanes, lanes);
  return lanes;
}

LaneTables tables_for(std::vector<Bundle> lanes, std::span<const SlWish> wishes, int entries) {
  // Numbering by lowest SL makes the map the identity where every tenant has a lane, and keeps it when only
  // weights change.
  std::ranges::sort(lanes, {}, [](const Bundle& lane) { return lane.sls.to_ulong() & -lane.sls.to_ulong(); });
  LaneTables tables;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    for (std::size_t sl = 0; sl < sl_count; ++sl) {
      if (lanes[lane].sls[sl]) tables.sl2vl[sl] = static_cast<Vl>(lane);
    }
  }
  tables.low = tables::best_table(lane_wishes(wishes, tables.sl2vl), entries);
  return tables;
}

bool accurate(const LaneTables& tables, std::span<const SlWish> wishes) {
  constexpr double relative = 0.025;
  constexpr double absolute = 0.005;
  constexpr double over_a_floor = 0.025;  // a guarantee can only be rounded up
  return std::ranges::all_of(lane_wishes(wishes, tables.sl2vl), [&](const tables::LaneWish& lane) {
    const double given = tables::table_share(tables.low, lane.vl);
    if (given < lane.floor - 1e-9) return false;
    if (lane.vl != Vl{0} && given >= lane.share && given <= lane.floor + over_a_floor) return true;
    return std::abs(given - lane.share) <=
           std::max(relative * lane.share, absolute) + (lane.vl == Vl{0} ? over_a_floor * lane.share : 0);
  });
}

}  // namespace

std::vector<tables::LaneWish> lane_wishes(std::span<const SlWish> wishes, const Sl2Vl& sl2vl) {
  std::vector<tables::LaneWish> lanes(raw(*std::ranges::max_element(sl2vl)) + 1U);
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane].vl = static_cast<Vl>(lane);
  for (const SlWish& wish : wishes) {
    tables::LaneWish& lane = lanes[raw(sl2vl[raw(wish.sl)])];
    lane.share += wish.share;
    lane.floor += wish.floor;
    if (wish.max_wait_bytes) {
      lane.max_wait_bytes =
          std::min(*wish.max_wait_bytes, lane.max_wait_bytes.value_or(*wish.max_wait_bytes));
    }
  }
  return lanes;
}

LaneTables pack_lanes(std::span<const SlWish> wishes, const PortCapabilities& port, bool cc_divides) {
  const std::size_t lanes = std::min(port.lanes, port.low_entries);
  const auto build = [&](std::vector<Bundle> packed) {
    return tables_for(std::move(packed), wishes, port.low_entries);
  };
  if (wishes.size() <= lanes) {
    LaneTables apart = build(make_bundles(wishes, false));
    if (!cc_divides || accurate(apart, wishes)) return apart;
  }

  // Without CC, a lane is better spent on a tenant than on SL0 alone.
  const std::vector<Bundle> bundles = make_bundles(wishes, cc_divides || wishes.size() > lanes + 1);
  const auto guarded = static_cast<std::size_t>(std::ranges::count_if(bundles, &Bundle::protected_lane));
  if (!cc_divides) {
    if (bundles.size() <= lanes + 1 && guarded + 1 == bundles.size())
      return build(split(bundles, 0, 0, lanes));
    const std::size_t guarded_lanes = std::min(guarded, lanes - 1);
    return build(split(bundles, guarded, guarded_lanes, lanes - guarded_lanes));
  }

  const auto bounded = static_cast<std::size_t>(std::ranges::count_if(bundles, &Bundle::bounded_wait));
  for (std::size_t own = std::min(guarded, lanes - 1);; --own) {
    LaneTables tables = build(split(bundles, own, own, 1));
    // One guarantee always gets its lane: a lane is the only thing that acts faster than the loop.
    if (own <= std::max<std::size_t>(bounded, 1) || accurate(tables, wishes)) return tables;
  }
}

}  // namespace ibshare::plan
