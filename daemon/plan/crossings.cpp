#include "plan/crossings.hpp"

#include <algorithm>
#include <map>

namespace ibshare::plan {
namespace {

// Counts, for one tenant at a time, the members that send and that receive across each link.
class HoseCounter {
 public:
  struct Ends {
    std::uint32_t senders = 0;
    std::uint32_t receivers = 0;
  };

  explicit HoseCounter(const Subnet& subnet)
      : fabric_(subnet.fabric),
        routes_(subnet.routes),
        ends_(fabric_.ports().size()),
        visited_(fabric_.ports().size()) {}

  // Returns the links crossed. Counting senders walks every pair's whole route, so it is optional.
  const std::vector<PortId>& count(const std::vector<PortId>& members, bool with_senders) {
    for (const PortId port : crossed_) ends_[port] = {};
    crossed_.clear();
    if (members.size() < 2) return crossed_;

    std::map<NodeId, std::uint32_t> members_by_leaf;
    for (const PortId member : members) {
      ++members_by_leaf[fabric_[fabric_[member].peer].node];
      ends_[member] = {1, static_cast<std::uint32_t>(members.size() - 1)};
      crossed_.push_back(member);
    }
    const std::vector<std::pair<NodeId, std::uint32_t>> leaves(members_by_leaf.begin(),
                                                               members_by_leaf.end());
    for (const PortId member : members) {
      ++round_;
      for (const auto& leaf : leaves) {
        walk(leaf.first, member, fabric_[member].lmc == 0, [&](PortId port) {
          if (ends_[port].receivers++ == 0) crossed_.push_back(port);
        });
      }
    }
    if (!with_senders) return crossed_;
    for (const auto& leaf : leaves) {
      ++round_;
      for (const PortId member : members) {
        walk(leaf.first, member, false, [&](PortId port) { ends_[port].senders += leaf.second; });
      }
    }
    return crossed_;
  }

  const Ends& operator[](PortId port) const { return ends_[port]; }

 private:
  // Visits the ports on the way to each LID of `target` that this round has not yet seen. Routes to one LID
  // that meet stay together, so such a walk may stop at the first port already seen.
  template <class Visit>
  void walk(NodeId from, PortId target, bool stop_where_seen, Visit visit) {
    for (unsigned offset = 0; offset < 1U << fabric_[target].lmc; ++offset) {
      const auto lid = static_cast<Lid>(raw(fabric_[target].lid) + offset);
      PortId port = routes_.next(fabric_, from, lid);
      for (int hop = 0; port != no_port && hop < max_hops; ++hop) {
        if (visited_[port] != round_) {
          visited_[port] = round_;
          visit(port);
        } else if (stop_where_seen) {
          break;
        }
        port = routes_.next(fabric_, fabric_[fabric_[port].peer].node, lid);
      }
    }
  }

  const Fabric& fabric_;
  const Routes& routes_;
  ByPort<Ends> ends_;
  ByPort<std::uint32_t> visited_;
  std::uint32_t round_ = 0;
  std::vector<PortId> crossed_;
};

void lift_nested_guarantees(const policy::Policy& policy, std::vector<Crossing>& crossings) {
  std::map<TenantId, Gbps> nested;
  for (Crossing& crossing : crossings | std::views::reverse) {
    if (const auto sum = nested.find(crossing.tenant); sum != nested.end()) {
      crossing.guarantee = std::max(crossing.guarantee, sum->second);
    }
    if (const auto parent = policy.tenants[crossing.tenant].parent) nested[*parent] += crossing.guarantee;
  }
}

}  // namespace

ByPort<std::vector<Crossing>> find_crossings(const policy::Policy& policy, const policy::Membership& members,
                                             const Subnet& subnet) {
  const Fabric& fabric = subnet.fabric;
  ByPort<std::vector<Crossing>> crossings(fabric.ports().size());
  HoseCounter counter(subnet);
  for (const TenantId id : policy.tenants.ids()) {
    const policy::Tenant& tenant = policy.tenants[id];
    const bool hose = tenant.min_per_port > 0;
    const auto cross = [&](PortId port) {
      const Gbps per_port = tenant.min_per_port * std::min(counter[port].senders, counter[port].receivers);
      const Gbps per_link = std::max(tenant.min_gbps, tenant.min_share * fabric[port].link.gbps());
      crossings[port].push_back({id, std::max(per_port, per_link)});
    };
    if (id != policy::default_tenant) {
      std::ranges::for_each(counter.count(members.ports[id], hose), cross);
      continue;
    }
    if (hose) counter.count(members.ports[id], true);
    for (const PortId port : fabric.ports().ids()) {
      if (fabric[port].linked()) cross(port);
    }
  }
  for (auto& on_link : crossings) lift_nested_guarantees(policy, on_link);
  return crossings;
}

}  // namespace ibshare::plan
