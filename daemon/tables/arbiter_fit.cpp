#include "tables/arbiter_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>

namespace ibshare::tables {
namespace {

constexpr int usual_port_size = 8;  // both lanes and entries
constexpr Vl dropping_lane{15};

Vl wrapped_lane(unsigned lane, std::optional<int> lanes) {
  return static_cast<Vl>(lane % 15 % std::bit_ceil(static_cast<unsigned>(lanes.value_or(15))));
}

VlArbTable fit_table(const formats::TypedTable& typed, std::string_view name, std::optional<int> size,
                     std::optional<int> lanes, std::vector<Error>& warnings) {
  const auto warn = [&](const std::string& what, std::string remedy) {
    if (!typed.is_default)
      warnings.push_back({typed.where, fmt::format("the {} table {}", name, what), std::move(remedy)});
  };
  const std::size_t kept = std::min<std::size_t>(typed.entries.size(), size.value_or(64));
  std::size_t used = typed.entries.size();
  while (used > 0 && typed.entries[used - 1].weight == 0) --used;
  if (used > kept) {
    warn(fmt::format("has {} entries, and those past the port's {} are lost", used, kept),
         "shorten it, or give the port's size with --entries");
  } else if (!size && used > usual_port_size) {
    warn(fmt::format("has {} entries, and most ports hold {}", used, usual_port_size),
         "give the port's size with --entries");
  }
  VlArbTable table;
  std::vector<std::string> heavy;
  std::vector<unsigned> cut_to;
  std::set<unsigned> absent;
  std::set<unsigned> unusual;
  for (const auto [lane, weight] : std::span(typed.entries).first(kept)) {
    table.push_back({wrapped_lane(lane, lanes), static_cast<std::uint8_t>(weight)});
    if (weight > 255) {
      heavy.push_back(fmt::format("VL{} weight {}", lane, weight));
      cut_to.push_back(weight % 256);
    }
    if (weight == 0) continue;
    if (raw(table.back().vl) != lane) {
      absent.insert(lane);
    } else if (!lanes && lane >= usual_port_size) {
      unusual.insert(lane);
    }
  }
  if (!heavy.empty()) {
    warn(fmt::format("gives {}, above 255, which OpenSM programs as {}", fmt::join(heavy, ", "),
                     fmt::join(cut_to, ", ")),
         "repeat the entry instead");
  }
  if (!absent.empty()) {
    std::vector<unsigned> wrapped(absent.begin(), absent.end());
    for (unsigned& lane : wrapped) lane = raw(wrapped_lane(lane, lanes));
    warn(fmt::format("names VL{}, past the port's {} data lanes (OperVLs), which OpenSM programs as VL{}",
                     fmt::join(absent, ", VL"), lanes.value_or(15), fmt::join(wrapped, ", VL")),
         "use a lower lane, or give the port's lanes with --lanes");
  }
  if (!unusual.empty()) {
    warn(fmt::format("names VL{}, and most ports have {} data lanes (OperVLs) or fewer",
                     fmt::join(unusual, ", VL"), usual_port_size),
         "give the port's lanes with --lanes");
  }
  return table;
}

}  // namespace

FittedPort fit_to_port(const formats::TypedPort& typed, const std::array<int, lane_count>& packet_bytes) {
  FittedPort port{.sl2vl = typed.sl2vl, .warnings = typed.warnings};
  port.setup.low = fit_table(typed.low, "low", typed.low_entries, typed.lanes, port.warnings);
  port.setup.high = fit_table(typed.high, "high", typed.high_entries, typed.lanes, port.warnings);
  port.setup.high_limit = static_cast<std::uint8_t>(typed.high_limit.value_or(0));
  if (port.sl2vl) {
    std::vector<std::size_t> dropped;
    for (std::size_t sl = 0; sl < sl_count; ++sl) {
      if ((*port.sl2vl)[sl] == dropping_lane) dropped.push_back(sl);
    }
    if (!dropped.empty()) {
      port.warnings.push_back({typed.sl2vl_where,
                               fmt::format("VL15 drops the packets of SL{} {}", dropped.size() > 1 ? "s" : "",
                                           fmt::join(dropped, ", ")),
                               "map each to a data lane, unless that is meant"});
    }
    for (Vl& lane : *port.sl2vl) {
      if (lane == dropping_lane) continue;
      lane = wrapped_lane(raw(lane), typed.lanes);
      port.lanes.set(raw(lane));
    }
  } else {
    for (const VlArbTable* table : {&port.setup.low, &port.setup.high}) {
      for (const VlArbEntry entry : *table) port.lanes.set(raw(entry.vl));
    }
  }
  // A port with one lane has no arbiter.
  if (typed.lanes == 1) port.setup = {.low = {{Vl{0}, 255}}};
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    port.lanes[lane] = port.lanes[lane] && packet_bytes[lane] > 0;
    port.setup.packet_bytes[lane] = port.lanes[lane] ? packet_bytes[lane] : 0;
  }
  const PortService service = analyze_arbiter(port.setup, ArbiterVariant::whole_packet);
  std::map<bool, std::vector<std::size_t>> starved;  // by whether they have weight
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    const auto weighs = [&](VlArbEntry entry) { return raw(entry.vl) == lane && entry.weight > 0; };
    if (port.lanes[lane] && !service[lane].max_wait_bytes)
      starved[std::ranges::any_of(port.setup.low, weighs)].push_back(lane);
  }
  for (const auto& [has_weight, lanes] : starved) {
    const bool one = lanes.size() == 1;
    port.warnings.push_back(
        {typed.low.where,
         fmt::format("VL{} {} starved: {}", fmt::join(lanes, ", VL"), one ? "is" : "are",
                     has_weight
                         ? "a high limit of 255 never lets the low table send while the high one is busy"
                     : one ? "no entry gives it weight"
                           : "no entry gives them weight"),
         has_weight ? "lower the high limit" : "add an entry, or map no SL there"});
  }
  return port;
}

}  // namespace ibshare::tables
