#include "policy/members.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "policy/reader.hpp"
#include "routing/fat_tree.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::policy {
namespace {

using ::testing::ElementsAre;

class Members : public ::testing::Test {
 protected:
  Members() {
    const NodeId leaf = builder.add_switch("gpu-leaf");
    for (const char* description : {"gpu01 mlx5_0", "gpu01 mlx5_1 ", "GPU02 HCA-1", "gpu010 mlx5_0",
                                    "store mlx5_0", "Mellanox Technologies Aggregation Node"}) {
      port.push_back(builder.add_host("host", leaf));
      builder.fabric.describe(builder.fabric[port.back()].node, description);
    }
    partitions[0x0a] = {builder.fabric[leaf].port0, port[4], port[5]};
  }

  Membership match(const std::string& tenants) {
    return match_members(parse_policy("tenants: " + tenants, "f").value(), builder.fabric, partitions, names);
  }
  std::vector<PortId> ports_of(const std::string& member) {
    return match("{t: {members: \"" + member + "\"}}").ports[TenantId{1}];
  }

  testing::FabricBuilder builder;
  std::vector<PortId> port;
  Partitions partitions;
  OtherNames names;
};

TEST_F(Members, MatchByHostListGlobAndAdapter) {
  EXPECT_THAT(ports_of("gpu[01-02]"), ElementsAre(port[0], port[1], port[2]));
  EXPECT_THAT(ports_of("gpu* mlx5_0"), ElementsAre(port[0], port[3]));
  EXPECT_THAT(ports_of("Gpu0?, store  MLX5_[1-3]:1"), ElementsAre(port[1]));
  EXPECT_THAT(ports_of("gpu01 mlx5_0:2"), ElementsAre());
  EXPECT_EQ(ports_of("*").size(), 5);
}

TEST_F(Members, MatchByGuidAndPartitionButNeverAnAggregationNode) {
  const Fabric& fabric = builder.fabric;
  EXPECT_THAT(ports_of(to_string(fabric[port[1]].guid)), ElementsAre(port[1]));
  EXPECT_THAT(ports_of(to_string(fabric.node_of(port[2]).guid)), ElementsAre(port[2]));
  EXPECT_THAT(ports_of(to_string(fabric[port[5]].guid)), ElementsAre());
  EXPECT_THAT(ports_of("PKEY: 0x800A"), ElementsAre(port[4]));
}

TEST_F(Members, TrustTheNodeNameMapOverTheHostsOwnWord) {
  names.nodes[builder.fabric.node_of(port[3]).guid] = "guest7";
  EXPECT_THAT(ports_of("guest7 mlx5_0"), ElementsAre(port[3]));
  EXPECT_THAT(ports_of("gpu010"), ElementsAre());
}

TEST_F(Members, BelongToTheirInnermostTenantsOrTheDefault) {
  const Membership members = match(
      "{a: {members: [gpu01, store], tenants: {job: {members: gpu01 mlx5_1}}}, b: {tenants: {job: {members: "
      "store}}}}");
  EXPECT_THAT(members.ports[TenantId{1}], ElementsAre(port[0], port[1], port[4]));
  EXPECT_THAT(members.ports[TenantId{3}], ElementsAre(port[4]));
  EXPECT_THAT(members.ports[default_tenant], ElementsAre(port[2], port[3]));
  EXPECT_THAT(members.tenants[port[1]], ElementsAre(TenantId{2}));
  EXPECT_THAT(members.tenants[port[4]], ElementsAre(TenantId{1}, TenantId{4}));
  EXPECT_TRUE(members.warnings.empty());
}

TEST_F(Members, WarnOfWhatMatchesNothing) {
  const Membership members =
      match("{a: {members: \"gpu[01-04]\", tenants: {b: {members: store}}}, c: {members: typo}}");
  const auto says = [](const char* text) {
    return ::testing::Field(&Error::what, ::testing::HasSubstr(text));
  };
  EXPECT_THAT(members.warnings,
              ElementsAre(says("'gpu03' and 1 more"), says("a/b has ports that a does not list"),
                          says("'typo' of c matches no host port"), says("c has NO PORTS")));
}

TEST_F(Members, MatchAsOtherFilesAndMessagesWriteThem) {
  for (const char* member :
       {"gpu01 mlx5_0, store mlx5_0", "gpu01/mlx5_0,store/1", "gpu01 mlx5_0/1, store *:1"})
    EXPECT_THAT(ports_of(member), ElementsAre(port[0], port[4])) << member;
  EXPECT_THAT(ports_of("gpu01 mlx5_0, mlx5_1"), ElementsAre(port[0], port[1]));
  EXPECT_THAT(ports_of("gpu01 mlx5_0/2"), ElementsAre());
}

TEST_F(Members, MatchWithOrWithoutADomainUnlessTwoHostsCouldBeMeant) {
  builder.fabric.describe(builder.fabric[port[4]].node, "store.a.example mlx5_0");
  EXPECT_THAT(ports_of("store,gpu02.a.example"), ElementsAre(port[2], port[4]));
  EXPECT_THAT(ports_of("stor?"), ElementsAre(port[4]));
  EXPECT_THAT(ports_of("store.b.example"), ElementsAre());
  builder.fabric.describe(builder.fabric[port[3]].node, "store.b.example mlx5_0");
  EXPECT_THAT(ports_of("store"), ElementsAre());
}

TEST_F(Members, MatchBySwitchLessWhatIsExcluded) {
  const NodeId managed = builder.add_switch("MF0;leaf-02:MQM9700/U1");
  const PortId guest = builder.add_host("guest", managed);
  for (const std::string& name : {std::string("leaf-[02-02]"), std::string("MF0;leaf-02:MQM9700/U1"),
                                  std::string("leaf*"), to_string(builder.fabric[managed].guid)})
    EXPECT_THAT(ports_of("switch:" + name), ElementsAre(guest)) << name;
  const Membership members = match("{t: {members: [switch: gpu-leaf], exclude: ['gpu* mlx5_0', store]}}");
  EXPECT_THAT(members.ports[TenantId{1}], ElementsAre(port[1], port[2]));
  EXPECT_THAT(members.ports[default_tenant], ElementsAre(port[0], port[3], port[4], guest));
}

TEST_F(Members, ShareAListByAlias) {
  EXPECT_THAT(
      match("{a: {members: &servers [store, gpu02]}, b: {members: [*servers, gpu010]}}").ports[TenantId{2}],
      ElementsAre(port[2], port[3], port[4]));
}

TEST_F(Members, AreServedByAnAliasThatNamesATenant) {
  const Membership members = match(
      "{a: {members: gpu02}, b: {members: store, serves: &clients ['tenant:a']},"
      " c: {members: store, serves: [*clients, gpu010]}}");
  EXPECT_THAT(members.served[TenantId{3}], ElementsAre(port[2], port[3]));
}

TEST_F(Members, NameTheCauseOfAMiss) {
  for (const auto& [member, advice] :
       {std::pair("stoer", "the nearest host is 'store'"),
        std::pair("switch:gpu-laef", "the nearest switch is 'gpu-leaf'"),
        std::pair("gpu01 store", "'store' is a host"), std::pair("gpu01 mlx5_0, store", "'store' is a host"),
        std::pair("store mlx5_1", "the host is there, with 'mlx5_0:1'"),
        std::pair("gpu01 mlx5_[0-2]", "no host port matches 'mlx5_2'")}) {
    EXPECT_THAT(match(fmt::format("{{t: {{members: '{}'}}}}", member)).warnings.at(0).text(),
                ::testing::HasSubstr(advice));
  }
}

TEST(MembersAtScale, AThousandTenantsDivideAFullSubnet) {
  const Fabric fabric = routing::fat_tree({3, 128, 3, 48000}).value();
  std::string text = "tenants:\n";
  for (int tenant = 0; tenant < 1000; ++tenant) {
    text += fmt::format("  t{}: {{members: [\"node[{:05}-{:05}]\", \"node{:04}? mlx5_0\"]}}\n", tenant,
                        tenant * 48 + 1, tenant * 48 + 48, (tenant * 48 + 20) / 10);
  }
  const Membership members = match_members(parse_policy(text, "f").value(), fabric);
  EXPECT_TRUE(members.warnings.empty());
  for (const TenantId id : members.ports.ids())
    ASSERT_EQ(members.ports[id].size(), id == default_tenant ? 0 : 48);
}

}  // namespace
}  // namespace ibshare::policy
