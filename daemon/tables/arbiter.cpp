#include "tables/arbiter.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace ibshare::tables {
namespace {

constexpr std::int64_t high_limit_unit = 4096;
constexpr int endless_high_limit = 255;

struct Sent {
  std::int64_t packets = 0;
  std::int64_t bytes = 0;
};

// One table's entries that have weight and traffic.
class BusyTable {
 public:
  BusyTable(const VlArbTable& table, const ArbiterSetup& setup, ArbiterVariant variant)
      : deficit_(variant == ArbiterVariant::deficit) {
    for (const VlArbEntry entry : table) {
      const int bytes = setup.packet_bytes[raw(entry.vl)];
      if (entry.weight == 0 || bytes == 0) continue;
      entries_.push_back({raw(entry.vl), entry.weight, bytes, (bytes + 63) / 64});
      smallest_ = std::min(smallest_, bytes);
      largest_ = std::max(largest_, bytes);
    }
  }

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] int largest_packet() const { return largest_; }

  [[nodiscard]] double share_of(std::size_t lane) const {
    if (empty()) return 0;
    return a_round([&](const Entry& entry) { return entry.lane == lane ? entry.bytes : 0; }) /
           a_round(&bytes_of);
  }
  [[nodiscard]] double mean_packet() const {
    return a_round(&bytes_of) / a_round([](const Entry&) { return 1; });
  }

  // The least and the most that the table sends to pass a limit.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> burst_range(std::int64_t limit) const {
    const std::int64_t uniform = (limit / smallest_ + 1) * smallest_;
    if (smallest_ == largest_) return {uniform, uniform};
    return {std::max<std::int64_t>(limit + 1, smallest_), limit + largest_};
  }

  // With packets of several sizes a burst's length depends on where it starts, so follow bursts until one
  // starts as an earlier one did. If none does soon, the mean over thousands stands in.
  [[nodiscard]] double mean_burst(std::int64_t limit) const {
    if (smallest_ == largest_) return static_cast<double>(burst_range(limit).first);
    const std::int64_t most_bursts = limit == 0 ? 65536 : 4096;
    std::vector<int> balances(entries_.size());
    std::size_t at = entries_.size() - 1;
    struct Tally {
      std::int64_t count = 0;
      std::int64_t bytes = 0;
    } bursts;
    std::map<std::pair<std::size_t, std::vector<int>>, Tally> seen;
    for (; bursts.count < most_bursts; ++bursts.count) {
      if (const auto [before, fresh] = seen.try_emplace({at, balances}, bursts); !fresh) {
        bursts = {bursts.count - before->second.count, bursts.bytes - before->second.bytes};
        break;
      }
      for (const std::int64_t end = bursts.bytes + limit; bursts.bytes <= end;) {
        while (balances[at] <= 0) {
          if (!deficit_) balances[at] = 0;
          at = (at + 1) % entries_.size();
          balances[at] += entries_[at].weight;
        }
        balances[at] -= entries_[at].blocks;
        bursts.bytes += entries_[at].bytes;
      }
    }
    return static_cast<double>(bursts.bytes) / static_cast<double>(bursts.count);
  }

  // What the table's other lanes can send before this lane does, from the end of each of its entries.
  [[nodiscard]] std::vector<Sent> gaps_of(std::size_t lane) const {
    std::vector<Sent> gaps;
    for (std::size_t start = 0; start < entries_.size(); ++start) {
      if (entries_[start].lane == lane) gaps.push_back(gap_after(start));
    }
    return gaps;
  }

 private:
  struct Entry {
    std::size_t lane;
    int weight;
    int bytes;
    int blocks;
  };

  static int bytes_of(const Entry& entry) { return entry.bytes; }

  // The mean total of some measure over a round's packets.
  template <class Measure>
  [[nodiscard]] double a_round(Measure measure) const {
    double total = 0;
    for (const Entry& entry : entries_) {
      total += measure(entry) *
               (deficit_ ? static_cast<double>(entry.weight) / entry.blocks : most_packets(entry, 1));
    }
    return total;
  }

  [[nodiscard]] int most_packets(const Entry& entry, int turns) const {
    const auto packets = [&](int weight) { return (weight + entry.blocks - 1) / entry.blocks; };
    return deficit_ ? packets(turns * entry.weight) : turns * packets(entry.weight);
  }

  [[nodiscard]] Sent gap_after(std::size_t start) const {
    Sent sent;
    for (std::size_t step = 0;; ++step) {
      const Entry& entry = entries_[(start + 1 + step) % entries_.size()];
      const auto turns = static_cast<int>(step / entries_.size()) + 1;
      if (entry.lane == entries_[start].lane) {
        // An entry in debt passes its turn until it has earned a whole packet.
        if (!deficit_ || turns * entry.weight >= entry.blocks) return sent;
        continue;
      }
      const std::int64_t packets = most_packets(entry, turns) - most_packets(entry, turns - 1);
      sent.packets += packets;
      sent.bytes += packets * entry.bytes;
    }
  }

  std::vector<Entry> entries_;
  bool deficit_;
  int smallest_ = std::numeric_limits<int>::max();
  int largest_ = 0;
};

std::optional<std::int64_t> worst_wait(const BusyTable& low, const BusyTable& high, int high_limit,
                                       std::size_t lane) {
  const bool endless = high_limit == endless_high_limit && !high.empty();
  const auto [shortest_burst, longest_burst] = high.empty() ? std::pair<std::int64_t, std::int64_t>(1, 0)
                                                            : high.burst_range(high_limit * high_limit_unit);
  std::optional<std::int64_t> through_high;
  for (const Sent gap : high.gaps_of(lane)) {
    // One low packet may be on the wire already, and another follows each burst.
    const std::int64_t low_packets = 1 + (endless ? 0 : gap.bytes / shortest_burst);
    through_high = std::max(through_high.value_or(0), gap.bytes + low_packets * low.largest_packet());
  }
  std::optional<std::int64_t> through_low;
  for (const Sent gap : endless ? std::vector<Sent>{} : low.gaps_of(lane)) {
    through_low = std::max(through_low.value_or(0), gap.bytes + (gap.packets + 1) * longest_burst);
  }
  if (through_high && through_low) return std::min(through_high, through_low);
  return through_high ? through_high : through_low;
}

}  // namespace

PortService analyze_arbiter(const ArbiterSetup& setup, ArbiterVariant variant) {
  const BusyTable low(setup.low, setup, variant);
  const BusyTable high(setup.high, setup, variant);
  double high_share = high.empty() ? 0 : 1;
  if (!high.empty() && !low.empty() && setup.high_limit != endless_high_limit) {
    const double burst = high.mean_burst(setup.high_limit * high_limit_unit);
    high_share = burst / (burst + low.mean_packet());
  }
  PortService service;
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    service[lane] = {high_share * high.share_of(lane) + (1 - high_share) * low.share_of(lane),
                     worst_wait(low, high, setup.high_limit, lane)};
  }
  return service;
}

}  // namespace ibshare::tables
