#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "estimate/range.hpp"

namespace ibshare::estimate {

// Rates of which some add up to others. Each sum narrows the ranges of its terms in turn (interval
// propagation), which never excludes a solution, and takes time in proportion to the number of terms.
class Sums {
 public:
  using Term = std::uint32_t;
  using Terms = std::vector<Term>;
  static constexpr Range anything{0, 1e8};

  Term add(Range range = anything) {
    ranges_.push_back(range);
    return static_cast<Term>(ranges_.size() - 1);
  }
  void equate(Term total, Terms parts) { sums_.push_back({total, std::move(parts)}); }
  [[nodiscard]] Range operator[](Term term) const { return ranges_[term]; }

  // False if the sums contradict each other.
  bool narrow(int rounds) {
    bool possible = true;
    for (int round = 0; round < rounds; ++round) {
      for (const Sum& sum : sums_) possible &= narrow(sum);
    }
    return possible;
  }

  // Draws these terms to a solution near the middle of their ranges.
  void centre(std::span<const Term> terms) {
    for (int round = 0; round < 12; ++round) {
      for (const Term term : terms) {
        Range& range = ranges_[term];
        const Gbps step = (range.most - range.least) / 8;
        range = {range.least + step, range.most - step};
      }
      narrow(2);
    }
  }

 private:
  struct Sum {
    Term total = 0;
    Terms parts;
  };

  bool narrow(const Sum& sum) {
    constexpr Gbps negligible = 0.05;
    Range all;
    for (const Term part : sum.parts) all += ranges_[part];
    Range& total = ranges_[sum.total];
    const bool possible = all.least < total.most + negligible && total.least < all.most + negligible;
    total = total.within(all);
    for (const Term part : sum.parts) {
      Range& range = ranges_[part];
      range = range.within({total.least - (all.most - range.most), total.most - (all.least - range.least)});
    }
    return possible;
  }

  std::vector<Range> ranges_;
  std::vector<Sum> sums_;
};

}  // namespace ibshare::estimate
