#include "plan/hose_counter.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace ibshare::plan {

HoseCounter::HoseCounter(const Fabric& fabric, const Routes& routes, const ShortestPaths* paths)
    : fabric_(fabric), paths_(paths), exits_(fabric.ports().size()) {
  ByNode<std::uint32_t> switch_of(fabric.nodes().size());
  switches_.push_back({.seen = ~Set{0}});
  for (const NodeId node : fabric.switches()) {
    if (raw(node) >= routes.tables.size()) continue;
    switch_of[node] = static_cast<std::uint32_t>(switches_.size());
    switches_.push_back({routes.tables[node], raw(fabric[node].port0), fabric[node].port_count, node});
  }
  for (const PortId port : fabric.ports().ids()) {
    if (fabric[port].linked())
      exits_[port] = {switch_of[fabric[fabric[port].peer].node], switch_of[fabric[port].node]};
  }
}

std::vector<HoseLink> HoseCounter::count(std::span<const PortId> members, bool with_senders,
                                         std::span<const PortId> served) {
  if (members.empty() || members.size() + served.size() < 2) return {};
  std::vector<HoseLink> links;
  struct Hosts {
    std::uint32_t members = 0;
    std::uint32_t served = 0;
  };
  std::map<std::uint32_t, Hosts> by_leaf;
  for (const PortId port : members) {
    links.push_back({port, with_senders, static_cast<std::uint16_t>(members.size() + served.size() - 1)});
    ++by_leaf[exits_[port].leads_to].members;
  }
  for (const PortId port : served) {
    links.push_back({port, with_senders, static_cast<std::uint16_t>(members.size()), false, true});
    ++by_leaf[exits_[port].leads_to].served;
  }
  by_leaf.erase(none);
  const std::size_t adapters = links.size();
  std::vector<std::uint32_t> leaves;
  std::vector<std::uint32_t> served_leaves;
  for (const auto& [leaf, hosts] : by_leaf) {
    if (hosts.members > 0) leaves.push_back(leaf);
    if (hosts.served > 0) served_leaves.push_back(leaf);
  }

  const std::vector<Batch> to_members = batches_of(members);
  const std::vector<Batch> to_served = batches_of(served);
  for (const Batch& batch : to_members) {
    flood(served_leaves, batch);
    for (const PortId port : crossed_) link_at(port, links).from_served = true;
    flood(leaves, batch);
    tally(links);
  }
  // All the traffic has a member at one end, so no link carries more hoses than it has members at either.
  std::vector<std::uint32_t> member_ends(links.size());
  std::ranges::transform(links, member_ends.begin(), &HoseLink::receivers);
  for (const Batch& batch : to_served) {
    flood(leaves, batch);
    tally(links);
  }
  member_ends.resize(links.size());
  if (!with_senders) by_leaf.clear();
  for (const auto& [leaf, hosts] : by_leaf) {
    for (const Batch& batch : to_members) flood({&leaf, 1}, batch);
    for (const PortId port : crossed_) link_at(port, links).senders += hosts.served;
    for (std::size_t i = 0; hosts.members > 0 && i < to_served.size(); ++i) flood({&leaf, 1}, to_served[i]);
    for (const PortId port : crossed_) {
      link_at(port, links).senders += hosts.members;
      member_ends[exits_[port].found] += hosts.members;
      exits_[port].crossing = 0;
    }
    crossed_.clear();
  }
  for (std::size_t i = adapters; i < links.size(); ++i) {
    links[i].senders = std::min<std::uint32_t>(links[i].senders, member_ends[i]);
    exits_[links[i].port].found = none;
  }
  links.shrink_to_fit();
  return links;
}

inline HoseLink& HoseCounter::link_at(PortId port, std::vector<HoseLink>& links) {
  std::uint32_t& found = exits_[port].found;
  if (found == none) {
    found = static_cast<std::uint32_t>(links.size());
    links.push_back({port});
  }
  return links[found];
}

void HoseCounter::tally(std::vector<HoseLink>& links) {
  for (const PortId port : crossed_) switches_[exits_[port].leads_to].arriving |= exits_[port].crossing;
  for (const PortId port : crossed_) {
    Exit& exit = exits_[port];
    HoseLink& link = link_at(port, links);
    link.transit |= (exit.crossing & switches_[exit.from].arriving) != 0;
    link.receivers += std::popcount(std::exchange(exit.crossing, 0));
  }
  for (const PortId port : crossed_) switches_[exits_[port].leads_to].arriving = 0;
  crossed_.clear();
}

std::vector<HoseCounter::Batch> HoseCounter::batches_of(std::span<const PortId> members) const {
  // In order of LID, so that a batch reads a short stretch of each table.
  std::vector<std::pair<Lid, PortId>> ranges;
  ranges.reserve(members.size());
  for (const PortId member : members) ranges.emplace_back(fabric_[member].lid, member);
  std::ranges::sort(ranges);

  std::vector<Batch> batches((ranges.size() + batch_size - 1) / batch_size);
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const auto [first, member] = ranges[i];
    const unsigned count = 1U << fabric_[member].lmc;
    Batch& batch = batches[i / batch_size];
    if (batch.size() < count) batch.resize(count);
    for (unsigned offset = 0; offset < count; ++offset) {
      batch[offset].lids[i % batch_size] = static_cast<Lid>(raw(first) + offset);
      batch[offset].present |= Set{1} << (i % batch_size);
    }
    if (paths_ == nullptr) continue;
    const NodeId leaf = fabric_[fabric_[member].peer].node;
    auto& by_leaf = batch.front().by_leaf;
    if (by_leaf.empty() || by_leaf.back().first != leaf) by_leaf.emplace_back(leaf, 0);
    by_leaf.back().second |= Set{1} << (i % batch_size);
  }
  return batches;
}

void HoseCounter::flood(std::span<const std::uint32_t> sources, const Batch& batch) {
  for (const Layer& layer : batch) {
    for (const std::uint32_t source : sources) reach(source, layer.present);
    std::size_t done = 0;
    while (done < queue_.size()) pass_on(switches_[queue_[done++]], layer);
    for (const std::uint32_t index : queue_) switches_[index].seen = 0;
    queue_.clear();
  }
}

// What a switch has seen is not passed on again, which also ends a routing loop.
inline void HoseCounter::reach(std::uint32_t index, Set destinations) {
  Switch& next = switches_[index];
  const Set fresh = destinations & ~next.seen;
  if (fresh == 0) return;
  if (next.waiting == 0) queue_.push_back(index);
  next.seen |= fresh;
  next.waiting |= fresh;
}

inline void HoseCounter::leave_by(PortId port, Set destinations) {
  Exit& exit = exits_[port];
  if (exit.leads_to == none) return;
  if (exit.crossing == 0) crossed_.push_back(port);
  exit.crossing |= destinations;
  reach(exit.leads_to, destinations);
}

void HoseCounter::pass_on(Switch& from, const Layer& layer) {
  // Sorting by port number first keeps the inner loop free of branches that depend on the routes.
  std::array<std::uint8_t, batch_size> numbers;
  std::size_t used = 0;
  const Set waiting = std::exchange(from.waiting, 0);
  for (Set left = waiting; left != 0; left &= left - 1) {
    const std::size_t lid = raw(layer.lids[std::countr_zero(left)]);
    const std::uint8_t number = lid < from.table.size() ? from.table[lid] : no_route;
    numbers[used] = number;
    used += by_number_[number] == 0 ? 1 : 0;
    by_number_[number] |= left & -left;
  }
  for (const std::uint8_t number : std::span(numbers).first(used)) {
    const Set destinations = std::exchange(by_number_[number], 0);
    if (number == no_route || number > from.port_count) continue;
    leave_by(PortId{from.port0 + number}, destinations);
  }
  for (const auto& [leaf, there] : layer.by_leaf) {
    const Set destinations = waiting & there;
    if (destinations != 0)
      paths_->for_each_step(from.node, leaf, [&](PortId port) { leave_by(port, destinations); });
  }
}

}  // namespace ibshare::plan
