#include "plan/hose_counter.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>
#include <set>

#include "routing/fat_tree.hpp"

namespace ibshare::plan {
namespace {

using HoseEnds = std::map<PortId, std::pair<std::size_t, std::size_t>>;  // senders, receivers

// Walks every pair's route to every LID, as far as it goes.
HoseEnds count_pair_by_pair(const Fabric& fabric, const Routes& routes, const std::vector<PortId>& members) {
  std::map<PortId, std::pair<std::set<PortId>, std::set<PortId>>> seen;
  for (const PortId from : members) {
    for (const PortId to : members) {
      for (unsigned offset = 0; offset < 1U << fabric[to].lmc && from != to; ++offset) {
        const auto lid = static_cast<Lid>(raw(fabric[to].lid) + offset);
        PortId port = from;
        for (int hop = 0; port != no_port && hop < max_hops; ++hop) {
          seen[port].first.insert(from);
          seen[port].second.insert(to);
          port = routes.next(fabric, fabric[fabric[port].peer].node, lid);
        }
      }
    }
  }
  HoseEnds ends;
  for (const auto& [port, sets] : seen) ends[port] = {sets.first.size(), sets.second.size()};
  return ends;
}

HoseEnds ends_of(const std::vector<HoseLink>& links) {
  HoseEnds ends;
  for (const HoseLink& link : links)
    EXPECT_TRUE(ends.try_emplace(link.port, link.senders, link.receivers).second);
  return ends;
}

int hose_pick(std::size_t below) {
  return *rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(below)));
}

// Trunks get entries that lead anywhere, in a circle or nowhere.
void damage_routes(const Fabric& fabric, Routes& routes) {
  const std::vector<NodeId> switches = fabric.switches();
  for (int left = hose_pick(40); left > 0; --left) {
    const NodeId node = switches[hose_pick(switches.size())];
    std::uint8_t& entry = routes.tables[node][hose_pick(routes.tables[node].size())];
    const auto to_host = [&](unsigned number) {
      return number <= fabric[node].port_count && fabric[fabric.port(node, number)].linked() &&
             fabric.is_host_port(fabric[fabric.port(node, number)].peer);
    };
    const auto number = static_cast<std::uint8_t>(hose_pick(fabric[node].port_count + 3));
    if (!to_host(entry) && !to_host(number)) entry = number;
  }
}

TEST(HoseCounter, AgreesWithWalkingEveryPair) {
  EXPECT_TRUE(rc::check([] {
    Fabric fabric = routing::fat_tree({.levels = 3, .radix = 4}).value();
    std::vector<PortId> members;
    for (const PortId host : fabric.host_ports()) {
      fabric.set_address(host, fabric[host].guid, static_cast<Lid>(64 + 4 * raw(fabric[host].node)),
                         static_cast<std::uint8_t>(hose_pick(3)));
      if (hose_pick(2) == 0) members.push_back(host);
    }
    Routes routes = balanced_shortest_paths(fabric);
    damage_routes(fabric, routes);
    HoseCounter counter(fabric, routes);
    counter.count(fabric.host_ports(), true);

    HoseEnds expected = count_pair_by_pair(fabric, routes, members);
    const HoseEnds counted = ends_of(counter.count(members, true));
    // A leaf's senders are counted together, so towards a host they may include that host.
    for (auto& [port, ends] : expected) {
      if (fabric.is_host_port(fabric[port].peer)) ++ends.first;
    }
    for (const PortId member : members) {
      if (members.size() > 1) expected.try_emplace(fabric[member].peer, 1, 1);
    }
    RC_ASSERT(counted == expected);
  }));
}

TEST(HoseCounter, AddsUpATenantOfSeveralBatches) {
  const Fabric fabric = routing::fat_tree({.levels = 2, .radix = 12, .hosts = 70}).value();
  const Routes routes = balanced_shortest_paths(fabric);
  HoseEnds expected = count_pair_by_pair(fabric, routes, fabric.host_ports());
  for (const PortId host : fabric.host_ports()) ++expected[fabric[host].peer].first;
  EXPECT_EQ(ends_of(HoseCounter(fabric, routes).count(fabric.host_ports(), true)), expected);
}

}  // namespace
}  // namespace ibshare::plan
