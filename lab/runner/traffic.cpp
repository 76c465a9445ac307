#include "lab/runner/traffic.hpp"

#include <cmath>
#include <utility>

#include "fabric/follow_route.hpp"

namespace ibshare::lab {

std::string_view to_string(Pattern pattern) {
  return std::array{"ring", "all-to-all", "incast"}.at(raw(pattern));
}

void shuffle(std::vector<PortId>& ports, Random& random) {
  for (auto left = std::ssize(ports); left > 1; --left) std::swap(ports[left - 1], ports[random.below(left)]);
}

std::vector<PortId> receivers_of(Pattern pattern, std::span<const PortId> members, std::size_t sender,
                                 std::size_t most) {
  if (pattern == Pattern::incast) return sender == 0 ? std::vector<PortId>() : std::vector{members.front()};
  const std::size_t end = sender + 1 + std::min(pattern == Pattern::ring ? 1 : most, members.size() - 1);
  std::vector<PortId> receivers;
  for (std::size_t i = members.size(); i < end; ++i) receivers.push_back(members[i - members.size()]);
  for (std::size_t i = sender + 1; i < std::min(end, members.size()); ++i) receivers.push_back(members[i]);
  return receivers;
}

Ways::Ways(const Fabric& fabric, const Routes& routes, bool adaptive)
    : fabric_(fabric), routes_(routes), appeal_(fabric.ports().size(), 1), switches_(fabric.nodes().size()) {
  if (adaptive) paths_.emplace(fabric);
}

std::span<const Ways::Use> Ways::between(HostPair pair) {
  uses_.clear();
  const auto use = [&](PortId link) { uses_.push_back({link}); };
  if (!follow_route(fabric_, routes_, pair.from, fabric_[pair.to].lid, use)) return {};
  if (!paths_ || uses_.size() <= 2) return uses_;
  uses_ = {{pair.from}, {fabric_[pair.to].peer}};
  explore(end_of(pair.from), end_of(pair.to));
  switches_[end_of(pair.from)].arriving = 1;
  flood(end_of(pair.to));
  return uses_;
}

// A link loses appeal for as long as it is overloaded. That first moves traffic to other ways, and holds a
// sender back once all its ways have little.
void Ways::balance(std::span<const Demand> demands) {
  constexpr int rounds = 32;
  constexpr double holds_back = 0.25;
  if (!paths_) return;
  std::map<NodeId, std::vector<Demand>> by_last_switch;
  for (const Demand& demand : demands) by_last_switch[end_of(demand.pair.to)].push_back(demand);
  std::ranges::fill(appeal_, 1);
  for (int round = 0; round < rounds; ++round) {
    ByPort<Gbps> loads(appeal_.size());
    for (const auto& [last, senders] : by_last_switch) {
      for (const auto& [pair, rate] : senders)
        switches_[end_of(pair.from)].arriving +=
            rate * std::min(1.0, explore(end_of(pair.from), last) / holds_back);
      uses_.clear();
      flood(last);
      for (const auto [link, rate] : uses_) loads[link] += rate;
    }
    // The cube root damps the step, since a way's other links move too.
    for (const PortId link : loads.ids()) {
      const double load = loads[link] / fabric_[link].link.gbps();
      appeal_[link] = load > 0 ? std::min(1.0, appeal_[link] / std::cbrt(load)) : 1;
    }
  }
}

double Ways::explore(NodeId from, NodeId to) {
  Switch& here = switches_[from];
  if (here.appeal > 0) return here.appeal;
  double sum = 0;
  paths_->for_each_step(from, to, [&](PortId link) {
    sum += appeal_[link] * explore(end_of(link), to);
    ++here.exits;
  });
  explored_.push_back(from);
  return here.appeal = here.exits == 0 ? 1 : sum / static_cast<double>(here.exits);
}

void Ways::flood(NodeId to) {
  for (; !explored_.empty(); explored_.pop_back()) {
    const Switch here = std::exchange(switches_[explored_.back()], {});
    paths_->for_each_step(explored_.back(), to, [&](PortId link) {
      Switch& next = switches_[end_of(link)];
      const double part = appeal_[link] * next.appeal / here.appeal / static_cast<double>(here.exits);
      uses_.push_back({link, here.arriving * part});
      next.arriving += here.arriving * part;
    });
  }
}

}  // namespace ibshare::lab
