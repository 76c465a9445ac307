#include "plan/lanes.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace ibshare::plan {
namespace {

// Classes that will share a lane.
struct Bundle {
  std::size_t first = 0;  // of its classes
  double share = 0;       // without SL0's, which is seldom busy
  double inputs = 0;
  double floor = 0;
  bool bounded_wait = false;
  std::optional<TenantId> family;  // if all are of one
  double sheltered = 0;            // the floors that no stranger shares the lane with
  bool counted =
      false;        // no other sender can get in, so a guarantee holds if each input's turn is large enough
  double turn = 0;  // the largest guarantee among them
  double least_own = 0;  // the fewest inputs that a guaranteed class has

  // For each guarantee to hold on one input against all the others'.
  [[nodiscard]] double needs() const {
    return counted && turn > 0 ? std::max(floor, turn * (1 + inputs - least_own)) : floor;
  }

  [[nodiscard]] bool promised() const { return floor > 0 || bounded_wait; }
};

class Packer {
 public:
  Packer(std::span<const TrafficClass> classes, int entries) : classes_(classes), entries_(entries) {
    const double busy = std::max(1 - classes.front().share, 1e-9);
    bundles_.reserve(classes.size());
    first_of_.reserve(classes.size());
    for (const TrafficClass& one : classes) {
      first_of_.push_back(bundles_.size());
      bundles_.push_back({bundles_.size(), one.share / busy, one.inputs, one.floor,
                          one.max_wait_bytes.has_value(), one.family, one.floor, one.by_input, one.floor,
                          one.floor > 0 ? one.inputs : 1e9});
      spare_ -= one.floor;
    }
    bundles_.front() = {};
  }

  // Joins the two that do each other least harm, until the bundles fit.
  Packing by_inputs(std::size_t lanes) {
    in_turn_ = true;
    while (bundles_.size() > lanes) {
      std::tuple<double, std::size_t, std::size_t> best{1e9, 0, 1};
      for (std::size_t a = 0; a < bundles_.size(); ++a) {
        for (std::size_t b = a + 1; b < bundles_.size(); ++b) {
          if (const double cost = harm(bundles_[a], bundles_[b]); cost < std::get<0>(best))
            best = {cost, a, b};
        }
      }
      join(std::get<1>(best), std::get<2>(best));
    }
    return packing();
  }

  // Promises get lanes, gravest first, and all else shares VL0.
  Packing for_cc(std::size_t lanes) {
    if (bundles_.size() <= lanes) {
      if (Packing apart = packing(); accurate(apart)) return apart;
    }
    for (std::size_t b = bundles_.size() - 1; b > 0; --b) {
      if (!bundles_[b].promised()) {
        join(0, b);
        continue;
      }
      const auto kin = std::ranges::find_if(bundles_, [&](const Bundle& a) {
        return a.family == bundles_[b].family && !a.bounded_wait && a.promised();
      });
      if (!bundles_[b].bounded_wait && kin < bundles_.begin() + b) join(kin - bundles_.begin(), b);
    }
    const auto need = [](const Bundle& bundle) {
      return std::tuple(bundle.bounded_wait, bundle.floor, bundle.share, ~bundle.first);
    };
    while (true) {
      if (bundles_.size() == 1) return packing();
      const auto least = std::ranges::min_element(bundles_.begin() + 1, bundles_.end(), {}, need);
      if (bundles_.size() <= lanes) {
        // One guarantee always gets its lane: a lane is the only thing that acts faster than the loop.
        if (Packing packed = packing(); bundles_.size() == 2 || least->bounded_wait || accurate(packed))
          return packed;
      }
      join(0, least - bundles_.begin());
    }
  }

 private:
  // The part of the link that would go to the wrong one, on top of a rank for the promises at stake.
  [[nodiscard]] double harm(const Bundle& a, const Bundle& b) const {
    const bool kin = a.family && a.family == b.family;
    const bool idle = a.inputs == 0;
    const double misplaced =
        idle ? b.share / 1000 : std::abs(a.share * b.inputs - b.share * a.inputs) / (a.inputs + b.inputs);
    if (a.bounded_wait || b.bounded_wait) return 4 + misplaced;
    if (kin || !(a.promised() || b.promised())) return (kin ? 0.5 : 1) * misplaced + (idle ? 0 : 0.001);
    if (const Bundle both = joined(a, b); both.counted && both.needs() - a.needs() - b.needs() <= spare_) {
      const double each = std::max(both.share, both.needs()) / both.inputs;
      return 0.02 + std::max(0.0, each * a.inputs - a.share) + std::max(0.0, each * b.inputs - b.share);
    }
    // Better that one guarantee holds for certain than that two might.
    return (idle ? 1 : 2) + a.sheltered + b.sheltered + misplaced / 100;
  }

  [[nodiscard]] Bundle joined(const Bundle& a, const Bundle& b) const {
    return {a.first,
            a.share + b.share,
            a.inputs + b.inputs,
            a.floor + b.floor,
            a.bounded_wait || b.bounded_wait,
            a.family == b.family ? a.family : std::nullopt,
            a.family == b.family || (a.counted && b.counted) ? a.sheltered + b.sheltered : 0,
            a.counted && b.counted && in_turn_,
            std::max(a.turn, b.turn),
            std::min(a.least_own, b.least_own)};
  }

  void join(std::size_t into, std::size_t from) {
    const Bundle a = bundles_[into];
    const Bundle b = bundles_[from];
    Bundle& both = bundles_[into] = joined(a, b);
    both.counted &= both.needs() - a.needs() - b.needs() <= spare_;
    spare_ -= both.needs() - a.needs() - b.needs();
    std::ranges::replace(first_of_, b.first, a.first);
    bundles_.erase(bundles_.begin() + from);
  }

  [[nodiscard]] Packing packing() const {
    Packing out{.lanes = std::vector<tables::LaneWish>(bundles_.size())};
    out.lane_of.reserve(classes_.size());
    for (std::size_t i = 0; i < classes_.size(); ++i) {
      const auto vl =
          static_cast<Vl>(std::ranges::find(bundles_, first_of_[i], &Bundle::first) - bundles_.begin());
      tables::LaneWish& lane = out.lanes[raw(out.lane_of.emplace_back(vl))];
      lane.vl = vl;
      lane.share += classes_[i].share;
      lane.floor += classes_[i].floor;
      if (const auto bound = classes_[i].max_wait_bytes)
        lane.max_wait_bytes = std::min(*bound, lane.max_wait_bytes.value_or(*bound));
    }
    for (std::size_t i = 0; i < bundles_.size(); ++i) {
      tables::LaneWish& lane = out.lanes[i];
      lane.floor = std::max(lane.floor, bundles_[i].needs());
    }
    out.table = tables::best_table(out.lanes, entries_);
    return out;
  }

  static bool accurate(const Packing& packed) {
    constexpr double relative = 0.025;
    constexpr double absolute = 0.005;
    constexpr double over_a_floor = 0.025;  // a guarantee can only be rounded up
    return std::ranges::all_of(packed.lanes, [&](const tables::LaneWish& lane) {
      const double given = tables::table_share(packed.table, lane.vl);
      if (given < lane.floor - 1e-9) return false;
      if (lane.vl != Vl{0} && given >= lane.share && given <= lane.floor + over_a_floor) return true;
      return std::abs(given - lane.share) <=
             std::max(relative * lane.share, absolute) + (lane.vl == Vl{0} ? over_a_floor * lane.share : 0);
    });
  }

  std::span<const TrafficClass> classes_;
  int entries_;
  bool in_turn_ = false;               // a lane divides by input
  double spare_ = 0.92;                // for floors; the rest is for the lanes without one, and for rounding
  std::vector<Bundle> bundles_;        // in order of their first class
  std::vector<std::size_t> first_of_;  // by class, the first of its bundle
};

}  // namespace

Packing pack_lanes(std::span<const TrafficClass> classes, const PortCapabilities& port, bool cc_divides) {
  const std::size_t lanes = std::min(port.lanes, port.low_entries);
  Packer packer(classes, port.low_entries);
  return cc_divides ? packer.for_cc(lanes) : packer.by_inputs(lanes);
}

}  // namespace ibshare::plan
