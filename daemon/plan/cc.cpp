#include "plan/cc.hpp"

#include <algorithm>
#include <cmath>

namespace ibshare::plan {

CcTableEntry entry_for_delay(double delay) {
  constexpr double largest_multiplier = 0x3fff;
  std::uint8_t shift = 3;
  while (shift > 0 && delay * (1 << shift) > largest_multiplier) --shift;
  const double multiplier = std::clamp(std::ceil(delay * (1 << shift) - 1e-9), 0.0, largest_multiplier);
  return {shift, static_cast<std::uint16_t>(multiplier)};
}

double delay_of(CcTableEntry entry) { return static_cast<double>(entry.multiplier) / (1 << entry.shift); }

CcTable quadratic_table(std::size_t entries) {
  CcTable table;
  for (std::size_t index = 0; index < entries; ++index) {
    const double root = 1 - static_cast<double>(index) / static_cast<double>(entries);
    const double delay = 1 / (root * root) - 1;
    table.push_back(entry_for_delay(std::floor(delay * 8) / 8));
  }
  return table;
}

double safe_cap_delay(Gbps cap, Gbps line) { return cap >= line ? 0 : delay_of(entry_for_delay(line / cap)); }

const AdapterCcBuilder::CappedTable& AdapterCcBuilder::table_with(const std::vector<double>& delays,
                                                                  std::size_t entries) {
  // Feedback on caps tries ever new delays. Tables in use live on in the settings.
  constexpr std::size_t most_tables = 4096;
  if (tables_.size() > most_tables) tables_.clear();
  CappedTable& capped = tables_[{entries, delays}];
  if (capped.table) return capped;

  // Each cap gets an entry of exactly its delay, in place of the nearest below.
  CcTable table = quadratic_table(entries);
  std::size_t index = 0;
  for (const double delay : delays) {
    index = std::min(index + 1, entries - 1);
    while (index + 1 < entries && delay_of(table[index + 1]) <= delay) ++index;
    table[index] = entry_for_delay(delay);
    capped.index_of_delay[delay] = static_cast<std::uint8_t>(index);
  }
  capped.table = std::make_shared<const CcTable>(std::move(table));
  return capped;
}

AdapterCc AdapterCcBuilder::build(std::span<const Throttle> throttles, std::size_t table_entries) {
  constexpr std::size_t enough_entries = 128;  // two MADs
  std::vector<double> delays;
  for (const Throttle& throttle : throttles) {
    if (throttle.least_delay > 0) delays.push_back(throttle.least_delay);
  }
  std::ranges::sort(delays);
  delays.erase(std::unique(delays.begin(), delays.end()), delays.end());
  const CappedTable& capped = table_with(delays, std::min(table_entries, enough_entries));

  const auto tighten = [&](SlCc& setting, const Throttle& throttle) {
    const std::uint8_t index = throttle.least_delay > 0 ? capped.index_of_delay.at(throttle.least_delay) : 0;
    setting = {std::max(setting.timer, throttle.timer), 1, std::max(setting.min_index, index)};
  };
  AdapterCc settings{.table = capped.table};
  SlCc strictest;
  for (const Throttle& throttle : throttles) {
    tighten(settings.by_sl[raw(throttle.sl)], throttle);
    if (!throttle.own_sl_only) tighten(strictest, throttle);
  }
  std::ranges::replace(settings.by_sl, SlCc{}, strictest);
  return settings;
}

SwitchCc resting_switch_cc(const Fabric& fabric, NodeId node) {
  // Marking from 3/16 of the buffer leaves room for the queue to swing without emptying or blocking.
  constexpr std::uint8_t threshold = 13;
  // One mark in this time on the slowest link can hold a few dozen senders at their resting timers.
  constexpr double seconds_a_mark = 3e-6;
  SwitchCc settings{.threshold = threshold};
  Gbps slowest = LinkType{12, Speed::xdr}.gbps();
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    const Port& port = fabric[fabric.port(node, number)];
    // A host that is short of credits is a root all the same. An empty port may get one later.
    settings.victim_mask[number] = !port.linked() || !fabric.node_of(port.peer).is_switch();
    if (port.linked()) slowest = std::min(slowest, port.link.gbps());
  }
  const double packets = packets_per_second(slowest, full_packet_bytes) * seconds_a_mark;
  settings.marking_rate = static_cast<std::uint16_t>(std::max(1.0, std::round(packets)));
  return settings;
}

}  // namespace ibshare::plan
