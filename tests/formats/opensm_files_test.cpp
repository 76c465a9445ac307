#include "formats/node_names.hpp"
#include "formats/pairs_file.hpp"
#include "formats/partitions_file.hpp"
#include "formats/port_tables.hpp"
#include "routing/fat_tree.hpp"
#include "tables/arbiter_fit.hpp"
#include "tests/formats/seeds.hpp"

namespace ibshare::formats {
namespace {

tables::FittedPort fitted(const TypedPort& typed) {
  std::array<int, tables::lane_count> sizes{};
  sizes.fill(4122);
  return tables::fit_to_port(typed, sizes);
}

std::string warnings_of(const tables::FittedPort& port) {
  std::string text;
  for (const Error& warning : port.warnings) text += warning.text() + "\n";
  return text;
}

TEST(Partitions, ListsPortsByPkeyWithoutTheMembershipBit) {
  const Fabric tree = routing::fat_tree({.radix = 4, .hosts = 4}).value();
  const std::vector<PortId> hosts = tree.host_ports();
  EXPECT_EQ(parse_partitions(seed("partitions/partitions.conf"), "f", tree).value(),
            (Partitions{{0x0a, {hosts[0], hosts[1]}}, {0x0b, hosts}, {0x7fff, hosts}}));
  EXPECT_THAT(refusal(parse_partitions("a=1 : ALL\nb=2 : ALL;", "f", tree)),
              HasSubstr("f:2: 'b' is neither a port GUID"));
}

TEST(NodeNames, ReadsQuotedAndBareNames) {
  EXPECT_EQ(parse_node_names(seed("node_names/names.map"), "f").value(),
            (NodeNames{{Guid{0x0200000000000100}, "gpu01 mlx5_0"}, {Guid{0x0200000000000500}, "leaf-a"}}));
  EXPECT_THAT(refusal(parse_node_names("\ngpu01 0x1", "f")), HasSubstr("f:2: 'gpu01' is not a GUID"));
}

TEST(Pairs, SkipsAHeadingAndComments) {
  const std::string text = seed("pairs/job.pairs");
  const auto pairs = parse_pairs(text, "f").value();
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs[0].destination, "node003");
  EXPECT_EQ(pairs[1].source, "node002/mlx5_0");
  EXPECT_THAT(refusal(parse_pairs("a b\na b c", "f")), HasSubstr("f:2:"));
}

TEST(OpensmOptions, GiveWhatOpenSmWouldProgramOnEachTypeOfPort) {
  const OpensmOptions options = parse_opensm_options(seed("opensm_options/opensm.conf"), "f").value();
  const tables::FittedPort port = fitted(port_from_options(options, "swe", "f").value());
  EXPECT_EQ(format_vlarb(port.setup.low), "0:64,1:128,1:0");
  EXPECT_EQ(format_vlarb(port.setup.high), "2:32");
  EXPECT_EQ(port.setup.high_limit, 4);
  EXPECT_THAT(warnings_of(port),
              ::testing::AllOf(HasSubstr("f:6: the low table gives VL5 weight 256, above 255"),
                               HasSubstr("VL5, past the port's 4 data lanes"), HasSubstr("VL3 is starved")));
  EXPECT_THAT(format_vlarb(fitted(port_from_options(options, "ca", "f").value()).setup.high),
              ::testing::StartsWith("0:4,1:0,"));
}

TEST(OpensmOptions, WarnOfEntriesPastTheTable) {
  const tables::FittedPort port =
      fitted({.low = parse_vlarb("0:1,0:1,1:1", {"f", 3}).value(), .low_entries = 2});
  EXPECT_EQ(format_vlarb(port.setup.low), "0:1,0:1");
  EXPECT_THAT(warnings_of(port),
              HasSubstr("f:3: the low table has 3 entries, and those past the port's 2 are lost"));
}

TEST(OpensmOptions, AreSetWhereTheyStood) {
  EXPECT_EQ(with_options("# qos FALSE\nqos FALSE\nlmc 1\nqos FALSE\n", {{"qos_sl2vl", "0"}, {"qos", "TRUE"}}),
            "# qos FALSE\nqos TRUE\nlmc 1\nqos_sl2vl 0\n");
}

TEST(OpensmOptions, ReadsRealOperatorsFiles) {
  if (!std::filesystem::exists(testing::real_file("opensm"))) {
    GTEST_SKIP() << "the operators' files are not here";
  }
  const auto port_of = [](const std::string& name) {
    return fitted(
        port_from_options(
            parse_file(parse_opensm_options, testing::real_file("opensm/" + name), mebibyte).value(), "swe",
            name)
            .value());
  };
  EXPECT_THAT(warnings_of(port_of("opensm-connectx2-qos.conf")),
              HasSubstr("VL1, VL2 are starved: a high limit of 255"));
  for (const char* name : {"opensm-dell-omnia.conf", "opensm-qnibng.conf"}) {
    EXPECT_EQ(tables::analyze_arbiter(port_of(name).setup, tables::ArbiterVariant::whole_packet)[0].share,
              0.5);
  }
  const Partitions partitions =
      parse_file(parse_partitions, testing::real_file("opensm/partitions-bentwire.conf"), mebibyte,
                 routing::fat_tree({}).value())
          .value();
  EXPECT_EQ(partitions.size(), 5);
  EXPECT_EQ(partitions.at(0x1000).size(), 648);
}

TEST(Smpquery, ReadsTablesLanesAndTheHighLimit) {
  const std::string text = seed("smpquery/switch.txt");
  const TypedPort typed = parse_smpquery(text, "f").value();
  EXPECT_EQ(std::tuple(typed.lanes, typed.low_entries, typed.high_entries, typed.high_limit),
            std::tuple(4, 4, 2, 2));
  const tables::FittedPort port = fitted(typed);
  EXPECT_EQ(format_vlarb(port.setup.low), "0:64,1:192,2:0,0:0");
  EXPECT_EQ(format_vlarb(port.setup.high), "2:4,0:0");
  EXPECT_EQ(format_sl2vl(*port.sl2vl), "0,1,2,0,0,0,0,0,0,0,0,0,0,0,0,15");
  EXPECT_THAT(refusal(parse_smpquery(replaced(text, "0xC0|", ""), "f")),
              HasSubstr("f:5: 3 weights stand under 4 lanes"));
  EXPECT_THAT(refusal(parse_smpquery(text + text, "f")), HasSubstr("second port"));
}

}  // namespace
}  // namespace ibshare::formats
