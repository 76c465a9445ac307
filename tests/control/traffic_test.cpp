// What the estimator makes of counters alone, with no congestion log.
#include "estimate/traffic.hpp"

#include <gtest/gtest.h>

#include "estimate/bundles.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::estimate {
namespace {

using namespace std::chrono_literals;
using Rates = std::map<std::pair<std::string, std::string>, Gbps>;

// l01 to l03 and r01 to r03 are one tenant.
class Traffic : public ::testing::Test {
 protected:
  // Reads every port as these rates would leave it.
  std::vector<Flow> after(const Rates& rates) {
    const Fabric& fabric = planned.subnet.fabric;
    ByPort<std::uint64_t> bytes(fabric.ports().size());
    for (const auto& [ends, gbps] : rates) {
      const Lid to = fabric[planned.port(ends.second)].lid;
      for (const PortId port : trace(fabric, planned.subnet.routes, planned.port(ends.first), to))
        bytes[port] += static_cast<std::uint64_t>(gbps * 1e9 / 8);
    }
    Sweep sweep{.at = now += 1s};
    for (const PortId port : fabric.ports().ids()) {
      if (fabric[port].linked())
        sweep.ports.push_back({port, 1s, bytes[port], {}, bytes[fabric[port].peer], 0});
    }
    readings.absorb(sweep);
    flows = estimate_flows(planned, readings, {}, attribute(planned, readings, {}).flows, flows);
    for (const Flow& flow : flows) readings.expect(flow.port, flow.gbps);
    return flows;
  }

  [[nodiscard]] double across_trunk(const std::string& host) const {
    const Flow& flow = *std::ranges::find(flows, planned.port(host), &Flow::port);
    const auto hop = std::ranges::find(flow.hops, planned.port("sw-l"), &Flow::Hop::port);
    return hop == flow.hops.end() ? 0 : hop->fraction;
  }

  testing::Planned planned{testing::dumbbell(3, 2, false), R"({job: {members: ["l[01-03]", "r[01-03]"]}})"};
  Readings readings{planned.subnet.fabric};
  std::vector<Flow> flows;
  TimePoint now;
};

TEST_F(Traffic, ARingsPartnersAreFoundByTheirRates) {
  const Rates ring{{{"l01", "l02"}, 20.0}, {{"l02", "r01"}, 20.2}, {{"r01", "r02"}, 20.4},
                   {{"r02", "l03"}, 20.6}, {{"l03", "r03"}, 20.8}, {{"r03", "l01"}, 21.0}};
  for (int i = 0; i < 5; ++i) after(ring);
  for (const auto& entry : ring) {
    const Flow& flow = *std::ranges::find(flows, planned.port(entry.first.first), &Flow::port);
    ASSERT_EQ(flow.destinations.size(), 1U);
    EXPECT_EQ(flow.destinations[0].port, planned.port(entry.first.second));
  }
}

TEST_F(Traffic, AllToAllIsNotTakenForPairs) {
  const std::vector<std::string> hosts{"l01", "l02", "l03", "r01", "r02", "r03"};
  Rates rates;
  for (const std::string& from : hosts) {
    for (const std::string& to : hosts) {
      if (from != to) rates[{from, to}] = 4 + 0.02 * from.back() - 0.02 * '2';
    }
  }
  after(rates);
  for (const char* host : {"l01", "l02", "l03"}) EXPECT_NEAR(across_trunk(host), 0.6, 0.02);
}

TEST_F(Traffic, ALinksCounterBoundsWhatIsPutAcrossIt) {
  after({{{"l01", "l02"}, 10}, {{"l01", "l03"}, 20}, {{"r01", "r02"}, 25}, {{"r01", "r03"}, 15}});
  EXPECT_EQ(across_trunk("l01"), 0);
}

TEST_F(Traffic, ASenderThatKeepsPausingKeepsItsFlow) {
  after({{{"l01", "r01"}, 50}});
  EXPECT_TRUE(after({}).empty());
  after({{{"l01", "r01"}, 50}});
  ASSERT_EQ(after({}).size(), 1U);
  EXPECT_EQ(flows[0].gbps, 0);
  EXPECT_NEAR(across_trunk("l01"), 1, 0.01);
  for (int i = 0; i < 30; ++i) after({});
  EXPECT_TRUE(flows.empty());
}

TEST(Bundles, ALeafsUplinksAreOneAndSoAreTheLinksDownToIt) {
  testing::FabricBuilder builder;
  const std::array spines{builder.add_switch("s1"), builder.add_switch("s2")};
  std::vector<PortId> uplinks;
  for (const std::string name : {"a", "b"}) {
    const NodeId leaf = builder.add_switch(name);
    builder.add_host(name + "1", leaf);
    for (const NodeId spine : spines) uplinks.push_back(builder.link(leaf, spine));
  }
  for (const NodeId spine : spines) builder.add_host("Mellanox Technologies Aggregation Node", spine);
  const ShortestPaths paths(builder.fabric);
  const auto peer = [&](PortId port) { return builder.fabric[port].peer; };
  EXPECT_TRUE(std::ranges::equal(paths.parallels(uplinks[1]), std::array{uplinks[0], uplinks[1]}));
  EXPECT_TRUE(
      std::ranges::equal(paths.parallels(peer(uplinks[2])), std::array{peer(uplinks[2]), peer(uplinks[3])}));
  EXPECT_EQ(paths.parallels(testing::port_of(builder.fabric, "a1")).size(), 1U);
}

}  // namespace
}  // namespace ibshare::estimate
