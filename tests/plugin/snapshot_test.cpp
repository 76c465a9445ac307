#include <gtest/gtest.h>

#include "opensm-plugin/snapshot_builder.hpp"

namespace ibshare::plugin {
namespace {

// The arguments are PortInfo's codes.
ibshare_link link_with(std::uint8_t width, std::uint8_t speed, std::uint8_t extended = 0,
                       bool fdr10 = false) {
  ibshare_link link{.extended_speeds = true, .fdr10 = fdr10};
  link.port_info[31] = width;
  link.port_info[35] = speed << 4;
  link.port_info[62] = extended << 4;
  return link;
}

TEST(LinkType, NewerSpeedFieldsOverrideOlderOnes) {
  const auto named = [](auto... codes) { return to_string(link_type(link_with(codes...))); };
  EXPECT_EQ(named(1, 1), "1xSDR");
  EXPECT_EQ(named(8, 2), "12xDDR");
  EXPECT_EQ(named(2, 4), "4xQDR");
  EXPECT_EQ(named(2, 4, 0, true), "4xFDR10");
  EXPECT_EQ(named(2, 4, 1, true), "4xFDR");
  EXPECT_EQ(named(2, 4, 2), "4xEDR");
  EXPECT_EQ(named(16, 4, 4), "2xHDR");
  EXPECT_EQ(named(2, 4, 8), "4xNDR");
}

TEST(LinkType, AFieldThatThePortDoesNotOfferIsIgnored) {
  ibshare_link link = link_with(2, 4, 2);
  link.extended_speeds = false;
  EXPECT_EQ(link_type(link).speed, Speed::qdr);
}

TEST(SnapshotBuilder, JoinsEndsAndSkipsWhatLeadsNowhere) {
  const std::vector<std::uint8_t> routes{no_route, 0, 1, no_route};
  const ibshare_link qdr = link_with(2, 4);
  const ibshare_link fdr10 = link_with(2, 4, 0, true);
  SnapshotBuilder builder;
  builder.add(ibshare_node{1, 2, 4, "leaf", routes.data(), routes.size()});
  builder.add(ibshare_node{2, 1, 1, "host mlx4_0"});
  builder.add(ibshare_port{.node_guid = 1, .number = 1, .peer_node_guid = 2, .peer_number = 1, .link = qdr});
  builder.add(ibshare_port{.node_guid = 1, .number = 2, .peer_node_guid = 99, .peer_number = 1, .link = qdr});
  builder.add(ibshare_port{.node_guid = 1, .number = 9});
  builder.add(ibshare_port{2, 1, 3, 2, 0, 1, 1, fdr10});
  builder.add_member(10, {Guid{2}, 1});
  builder.add_member(10, {Guid{2}, 1});
  builder.add_member(10, {Guid{99}, 1});

  const wire::Snapshot snapshot = builder.finish();
  const PortId host = snapshot.fabric.find_port(Lid{2}).value();
  EXPECT_EQ(snapshot.fabric.name(snapshot.fabric[host].peer), "leaf/1");
  EXPECT_EQ(snapshot.fabric[host].link.speed, Speed::fdr10);
  EXPECT_FALSE(snapshot.fabric[snapshot.fabric.port(NodeId{0}, 2)].linked());
  EXPECT_EQ(snapshot.partitions.at(10), std::vector{host});
  EXPECT_EQ(snapshot.routes.tables[NodeId{0}].size(), 3);
  EXPECT_TRUE(wire::decode(wire::encode(snapshot)));
}

}  // namespace
}  // namespace ibshare::plugin
