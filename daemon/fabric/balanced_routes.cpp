#include "fabric/balanced_routes.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

namespace ibshare {
namespace {

// Takes the switches in turn as the target, and routes the LIDs that each delivers.
class Balancer {
 public:
  Balancer(const Fabric& fabric, bool hosts_only) : fabric_(fabric), hosts_only_(hosts_only) {
    ByNode<std::uint32_t> index(fabric.nodes().size());
    for (const NodeId node : fabric.switches()) {
      index[node] = switches_.size();
      switches_.push_back({node});
    }
    for (const PortId id : fabric.ports().ids()) {
      const Port& port = fabric[id];
      if (!port.linked() || !fabric[port.node].is_switch()) continue;
      Switch& here = switches_[index[port.node]];
      if (fabric.node_of(port.peer).is_switch())
        here.trunks.push_back({index[fabric[port.peer].node], port.number});
      if (fabric.is_host_port(port.peer)) ++here.hosts;
    }
    routes_.tables.resize(fabric.nodes().size());
    for (const Switch& each : switches_)
      routes_.tables[each.node].assign(raw(fabric.max_lid()) + 1U, no_route);
  }

  Routes route() {
    for (std::uint32_t target = 0; target < switches_.size(); ++target) {
      find_deliveries(switches_[target].node);
      if (deliveries_.empty()) continue;
      spread_from(target);
      passing_.assign(switches_.size() * deliveries_.size(), 0);
      in_transit_.assign(switches_.size(), 0);
      // From the far end inward, so that a switch counts only the traffic that really passes through it.
      for (const std::uint32_t from : order_ | std::views::drop(1) | std::views::reverse) {
        if (!hosts_only_ || switches_[from].hosts > 0 || in_transit_[from] != 0) choose_ports(from);
      }
    }
    return std::move(routes_);
  }

 private:
  struct Trunk {
    std::uint32_t leads_to = 0;  // among the switches
    std::uint8_t number = 0;
    std::uint64_t load = 0;  // pairs of hosts
  };
  struct Switch {
    NodeId node{};
    std::uint32_t hosts = 0;
    std::vector<Trunk> trunks;
  };
  // A LID that the target delivers itself: its own, or one of an end port that is cabled to it.
  struct Delivery {
    Lid lid{};
    bool to_host = false;
  };

  void find_deliveries(NodeId target) {
    deliveries_.clear();
    for (unsigned number = 0; number <= fabric_[target].port_count; ++number) {
      const PortId end = number == 0 ? fabric_[target].port0 : fabric_[fabric_.port(target, number)].peer;
      if (end == no_port || (number != 0 && fabric_.node_of(end).is_switch())) continue;
      const bool to_host = fabric_.is_host_port(end);
      for (unsigned offset = 0; offset < 1U << fabric_[end].lmc && (to_host || !hosts_only_); ++offset) {
        const auto lid = static_cast<Lid>(raw(fabric_[end].lid) + offset);
        if (fabric_.find_port(lid) != end) continue;
        routes_.tables[target][raw(lid)] = static_cast<std::uint8_t>(number);
        deliveries_.push_back({lid, to_host});
      }
    }
  }

  void spread_from(std::uint32_t target) {
    constexpr int unreached = std::numeric_limits<int>::max();
    distance_.assign(switches_.size(), unreached);
    distance_[target] = 0;
    order_.assign(1, target);
    for (std::size_t i = 0; i < order_.size() && order_.size() < switches_.size(); ++i) {
      const int further = distance_[order_[i]] + 1;
      for (const Trunk& trunk : switches_[order_[i]].trunks) {
        if (distance_[trunk.leads_to] != unreached) continue;
        distance_[trunk.leads_to] = further;
        order_.push_back(trunk.leads_to);
      }
    }
  }

  // Each delivery takes the least loaded trunk that leads closer, and of equal ones the first.
  void choose_ports(std::uint32_t from) {
    std::array<Trunk*, 256> closer;
    Trunk** end = closer.data();
    const int nearer = distance_[from] - 1;
    for (Trunk& trunk : switches_[from].trunks) {
      if (distance_[trunk.leads_to] == nearer) *end++ = &trunk;
    }
    const std::span table(routes_.tables[switches_[from].node]);
    const std::span deliveries(deliveries_);
    const std::span passing(passing_);
    const std::uint32_t hosts = switches_[from].hosts;
    Trunk** best = end;
    std::uint64_t least = 0;
    for (std::size_t i = 0; i < deliveries.size(); ++i) {
      const std::uint32_t senders = deliveries[i].to_host ? hosts + passing[from * deliveries.size() + i] : 0;
      if (senders == 0 && hosts_only_) continue;
      // Loads only grow, so the search goes on from the last choice until none is left with that load.
      while (best != end && (*best)->load != least) ++best;
      if (best == end) {
        best = std::ranges::min_element(closer.data(), end, {}, &Trunk::load);
        least = (*best)->load;
      }
      Trunk& trunk = **best;
      trunk.load += senders;
      passing[trunk.leads_to * deliveries.size() + i] += senders;
      in_transit_[trunk.leads_to] = 1;
      table[raw(deliveries[i].lid)] = trunk.number;
    }
  }

  const Fabric& fabric_;
  bool hosts_only_;
  std::vector<Switch> switches_;
  Routes routes_;
  // For the present target:
  std::vector<Delivery> deliveries_;
  std::vector<std::uint32_t> order_;       // the switches that reach it, nearest first
  std::vector<int> distance_;              // by switch
  std::vector<std::uint32_t> passing_;     // by switch and delivery: other switches' hosts that send through
  std::vector<std::uint16_t> in_transit_;  // by switch: whether another forwards to it
};

}  // namespace

Routes balanced_shortest_paths(const Fabric& fabric) { return Balancer(fabric, false).route(); }

Routes balanced_paths_between_hosts(const Fabric& fabric) { return Balancer(fabric, true).route(); }

}  // namespace ibshare
