#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <set>

#include "formats/forwarding_tables.hpp"
#include "formats/topology_file.hpp"
#include "routing/fat_tree.hpp"
#include "routing/route_choice.hpp"
#include "routing/route_score.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/results.hpp"

namespace ibshare::routing {
namespace {

std::vector<HostPair> permutation(const Fabric& fabric, std::mt19937& random) {
  const std::vector<PortId> sources = fabric.host_ports();
  std::vector<PortId> destinations = sources;
  std::ranges::shuffle(destinations, random);
  std::vector<HostPair> pairs;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] != destinations[i]) pairs.push_back({sources[i], destinations[i]});
  }
  return pairs;
}

std::vector<HostPair> random_pairs(const Fabric& fabric, std::size_t count, std::mt19937& random) {
  const std::vector<PortId> hosts = fabric.host_ports();
  std::vector<HostPair> pairs;
  while (pairs.size() < count) {
    const HostPair pair{hosts[random() % hosts.size()], hosts[random() % hosts.size()]};
    if (pair.source != pair.destination) pairs.push_back(pair);
  }
  return pairs;
}

// Takes out trunks at random, but never one that would split the fabric.
Fabric damaged(Fabric fabric, int cables, std::mt19937& random) {
  while (cables > 0) {
    const auto port = static_cast<PortId>(random() % fabric.ports().size());
    if (!fabric[port].linked() || !fabric.node_of(port).is_switch() ||
        !fabric.node_of(fabric[port].peer).is_switch())
      continue;
    Fabric cut = fabric;
    cut.disconnect(port);
    if (std::ranges::count(balanced_shortest_paths(cut).tables[cut[port].node], no_route) == 1)
      fabric = std::move(cut);
    --cables;
  }
  return fabric;
}

RouteScore chosen(const Fabric& fabric, const std::vector<HostPair>& pairs, Objective objective) {
  RouteGraph graph(fabric);
  return score_pairs(fabric, choose_routes(graph, pairs, objective), pairs);
}

// Every switch reaches every LID, switches' own included, and the links that wait for one another form no
// cycle.
void expect_complete_without_credit_loops(const Fabric& fabric, const Routes& routes) {
  std::set<std::pair<PortId, PortId>> waits;
  for (unsigned lid = 1; lid <= raw(fabric.max_lid()); ++lid) {
    const auto owner = fabric.find_port(static_cast<Lid>(lid));
    for (NodeId node : owner ? fabric.switches() : std::vector<NodeId>{}) {
      PortId previous = no_port;
      for (int hops = 0; node != fabric[*owner].node; ++hops) {
        const PortId port = routes.next(fabric, node, static_cast<Lid>(lid));
        ASSERT_TRUE(port != no_port && hops < max_hops) << "LID " << lid;
        if (previous != no_port) waits.emplace(previous, port);
        previous = port;
        node = fabric[fabric[port].peer].node;
      }
    }
  }
  for (std::size_t before = 0; before != waits.size();) {
    before = waits.size();
    std::set<PortId> waiting;
    for (const auto& wait : waits) waiting.insert(wait.first);
    std::erase_if(waits, [&](const auto& wait) { return !waiting.contains(wait.second); });
  }
  EXPECT_TRUE(waits.empty());
}

// Over every combination of routes that tables by destination can express.
std::size_t fewest_links_by_brute_force(RouteGraph& graph, const std::vector<HostPair>& pairs) {
  std::vector<std::vector<Path>> options;
  options.reserve(pairs.size());
  for (const HostPair pair : pairs) options.push_back(graph.list_routes(pair, 1000));
  std::vector<std::size_t> choice(pairs.size());
  std::size_t fewest = SIZE_MAX;
  for (std::size_t turned = 0; turned < pairs.size();) {
    std::set<PortId> links;
    std::map<std::pair<NodeId, PortId>, PortId> entries;
    bool consistent = true;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      for (const PortId port : options[i][choice[i]]) {
        links.insert(port);
        consistent =
            consistent &&
            entries.try_emplace({graph.fabric()[port].node, pairs[i].destination}, port).first->second ==
                port;
      }
    }
    if (consistent) fewest = std::min(fewest, links.size());
    for (turned = 0; turned < pairs.size() && ++choice[turned] == options[turned].size(); ++turned)
      choice[turned] = 0;
  }
  return fewest;
}

TEST(FatTree, HasTheTextbookSizes) {
  using Case = std::tuple<FatTreeShape, std::size_t, std::size_t>;
  for (const auto& [shape, hosts, switches] :
       {Case({2, 36}, 648, 54), Case({3, 24}, 3456, 720), Case({2, 8, 3}, 48, 10),
        Case({2, 36, 1, 72}, 72, 6), Case({3, 8, 3}, 192, 56)}) {
    const Fabric tree = fat_tree(shape).value();
    EXPECT_EQ(std::pair(tree.host_ports().size(), tree.switches().size()), std::pair(hosts, switches));
  }
  EXPECT_THAT(testing::refusal(fat_tree({3, 64})), ::testing::HasSubstr("LIDs"));
  EXPECT_THAT(testing::refusal(fat_tree({2, 8, 2})), ::testing::HasSubstr("does not divide"));
}

TEST(RouteGraph, FindsEveryUpDownRouteOfATree) {
  const Fabric tree = fat_tree({3, 6}).value();
  RouteGraph graph(tree);
  const std::vector<PortId> hosts = tree.host_ports();
  for (std::size_t a = 0; a < hosts.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const std::size_t tiers = a / 3 == b / 3 ? 0 : a / 9 == b / 9 ? 1 : 2;
      const std::vector<Path> routes = graph.list_routes({hosts[a], hosts[b]}, 100);
      ASSERT_EQ(routes.size(), (std::array<std::size_t, 3>{1, 3, 9}[tiers]));
      EXPECT_EQ(routes.back().size(), 2 + 2 * tiers);
      EXPECT_EQ(graph.count_routes({hosts[b], hosts[a]}), routes.size());
    }
  }
}

TEST(RouteGraph, LosesOnlyTheRoutesOverAMissingCable) {
  Fabric tree = fat_tree({2, 8}).value();
  tree.disconnect(tree.port(tree.switches()[0], 5));
  RouteGraph graph(tree);
  const std::vector<PortId> hosts = tree.host_ports();
  EXPECT_EQ(graph.count_routes({hosts[0], hosts[31]}), 3);
  EXPECT_EQ(graph.count_routes({hosts[9], hosts[31]}), 4);
}

TEST(Spread, GivesAnyPermutationOnANonBlockingTreeALoadOfOne) {
  std::mt19937 random(1);
  for (const FatTreeShape& shape : {FatTreeShape{2, 4},
                                    {2, 6},
                                    {2, 8},
                                    {2, 16},
                                    {2, 12, 1, 24},
                                    {2, 12, 1, 40},
                                    {2, 36},
                                    {3, 4},
                                    {3, 8},
                                    {3, 8, 1, 64}}) {
    const Fabric tree = fat_tree(shape).value();
    for (int trial = 0; trial < 25; ++trial) {
      const RouteScore score = chosen(tree, permutation(tree, random), Objective::spread);
      ASSERT_EQ(std::pair(score.max_link_load, score.unreachable),
                (std::pair<std::uint64_t, std::uint64_t>(1, 0)))
          << shape.levels << " levels of " << shape.radix;
    }
  }
}

TEST(Spread, LoadsATaperedTreeNoMoreThanItsTaper) {
  std::mt19937 random(2);
  const Fabric tree = fat_tree({2, 12, 3}).value();
  for (int trial = 0; trial < 20; ++trial)
    EXPECT_EQ(chosen(tree, permutation(tree, random), Objective::spread).max_link_load, 3);
}

TEST(Spread, BalancesAllToAllPerfectlyWithoutPairs) {
  const Fabric tree = fat_tree({3, 8}).value();
  RouteGraph graph(tree);
  // Each of a leaf's four uplinks carries a quarter of what its four hosts send to the 124 elsewhere.
  EXPECT_EQ(
      score_all_pairs(tree, choose_routes(graph, {}, Objective::spread), tree.host_ports()).max_trunk_load,
      124);
}

TEST(Pack, MatchesBruteForceOnSmallTrees) {
  std::mt19937 random(3);
  for (const FatTreeShape& shape : {FatTreeShape{2, 4}, {2, 6}, {2, 8, 3}, {3, 4}}) {
    for (int trial = 0; trial < 30; ++trial) {
      const Fabric tree = damaged(fat_tree(shape).value(), trial % 5, random);
      const std::vector<HostPair> pairs = random_pairs(tree, 5, random);
      RouteGraph graph(tree);
      EXPECT_EQ(chosen(tree, pairs, Objective::pack).links_used, fewest_links_by_brute_force(graph, pairs))
          << shape.radix << ", trial " << trial;
    }
  }
}

TEST(ChosenTables, AreCompleteAndFreeOfCreditLoopsOnDamagedTrees) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 24; ++trial) {
    const Fabric tree = damaged(fat_tree({2 + trial % 2, trial % 2 == 0 ? 8 : 4}).value(), trial, random);
    RouteGraph graph(tree);
    expect_complete_without_credit_loops(tree,
                                         choose_routes(graph, random_pairs(tree, 70, random),
                                                       trial % 4 < 2 ? Objective::spread : Objective::pack));
  }
}

TEST(ChosenTables, AreFreeOfCreditLoopsOnARing) {
  testing::FabricBuilder ring;
  std::vector<NodeId> switches;
  for (int i = 0; i < 7; ++i)
    ring.add_host("h" + std::to_string(i), switches.emplace_back(ring.add_switch("s" + std::to_string(i))));
  for (int i = 0; i < 7; ++i) ring.link(switches[i], switches[(i + 1) % 7]);
  RouteGraph graph(ring.fabric);
  expect_complete_without_credit_loops(ring.fabric, choose_routes(graph, {}, Objective::spread));
}

TEST(RouteScore, OfAllPairsEqualsTheSamePairsOneByOne) {
  std::mt19937 random(5);
  Fabric tree = fat_tree({3, 4}).value();
  const Routes routes = balanced_shortest_paths(tree);
  tree = damaged(tree, 2, random);
  std::vector<PortId> ports = tree.host_ports();
  ports.erase(ports.begin() + 2, ports.begin() + 5);
  std::vector<HostPair> pairs;
  for (const PortId source : ports) {
    for (const PortId destination : ports) {
      if (source != destination) pairs.push_back({source, destination});
    }
  }
  const auto figures = [](const RouteScore& s) {
    return std::tuple(s.pairs, s.unreachable, s.links_used, s.max_link_load, s.max_trunk_load, s.mean_length);
  };
  EXPECT_GT(score_pairs(tree, routes, pairs).unreachable, 0);
  EXPECT_EQ(figures(score_all_pairs(tree, routes, ports)), figures(score_pairs(tree, routes, pairs)));
}

TEST(RouteScore, ScoresARealClustersOwnTables) {
  const std::filesystem::path folder = testing::real_file("routes/avakas");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "the operators' files are not here";
  const Fabric fabric = formats::read_topology(folder / "ibnetdiscover-p.txt").value();
  const RouteScore score =
      score_all_pairs(fabric, formats::read_forwarding_tables(folder, fabric).value(), fabric.host_ports());
  EXPECT_EQ(score.pairs, 281 * 280);
  EXPECT_EQ(score.unreachable, 0);
  EXPECT_EQ(score.links_used, score.links_total);
  EXPECT_EQ(score.max_length, 4);
  RouteGraph graph(fabric);
  expect_complete_without_credit_loops(fabric, choose_routes(graph, {}, Objective::spread));
}

}  // namespace
}  // namespace ibshare::routing
