#include <set>

#include "formats/forwarding_tables.hpp"
#include "formats/topology_file.hpp"
#include "formats/virtual_ports.hpp"
#include "routing/fat_tree.hpp"
#include "tests/formats/seeds.hpp"

namespace ibshare::formats {
namespace {

TEST(Topology, ReadsGroupedOutputAmongPromptsAndWarnings) {
  const Fabric fabric = parse_topology(seed("topology/grouped.topo"), "f").value();
  ASSERT_EQ(fabric.host_ports().size(), 1);
  const PortId host = fabric.host_ports()[0];
  EXPECT_EQ(fabric.name(host), "gpu01 mlx5_0/2");
  EXPECT_EQ(fabric.name(fabric[host].peer), "spine # \"one\"/3");
  EXPECT_EQ(fabric[host].guid, Guid{0xb2});
  EXPECT_EQ(fabric.find_port(Lid{7}), host);
  EXPECT_EQ(fabric[host].link.gbps(), 48);
  EXPECT_EQ(fabric[*fabric.find_port(Lid{1})].guid, Guid{0xa2});
  EXPECT_EQ(fabric.node_of(*fabric.find_port(Lid{8})).type, NodeType::router);
}

TEST(Topology, KeepsApartSwitchesThatIbdiagnetGivesOneChassisGuid) {
  const Fabric fabric = parse_topology(seed("topology/ibdiagnet.topo"), "f").value();
  ASSERT_EQ(fabric.switches().size(), 2);
  const NodeId spine = fabric.find_node(Guid{0xa2}).value();
  EXPECT_EQ(fabric[fabric[spine].port0].guid, Guid{0xa2});
  EXPECT_EQ(fabric.name(fabric[fabric.port(spine, 7)].peer), "director/L01/2");
}

TEST(Topology, ReadsAPortReport) {
  const Fabric fabric = parse_topology(seed("topology/ports.topo"), "f").value();
  const PortId host = fabric.find_port(Lid{3}).value();
  EXPECT_EQ(fabric.name(host), "gpu01 mlx4_0/2");
  EXPECT_EQ(fabric.name(fabric[host].peer), "leaf-1/2");
  EXPECT_EQ(fabric[host].link.gbps(), 40);
}

// The seeds with these names are of one fabric.
TEST(Topology, EveryFormatGivesTheSameCablesAndIsRefusedWhenCutShort) {
  const auto cables = [](const Fabric& fabric) {
    std::set<std::string> found;
    for (const PortId port : fabric.ports().ids()) {
      if (!fabric[port].linked()) continue;
      found.insert(fabric.name(port) + " " + std::to_string(raw(fabric.lid_of(port))) + " " +
                   to_string(fabric[port].link) + " " + fabric.name(fabric[port].peer));
    }
    return found;
  };
  for (const std::string name : {"edge.db_csv", "edge.iblinkinfo", "edge.iblinkinfo-l", "edge.lst"}) {
    const std::string text = seed("topology/" + name);
    const auto fabric = parse_topology(text, "f");
    ASSERT_TRUE(fabric) << name << refusal(fabric);
    EXPECT_THAT(
        cables(*fabric),
        ElementsAre("edge, \"one\"/1 17 4xNDR gpu01 mlx5_0/1", "edge, \"one\"/10 17 4xFDR10 gpu02 mlx4_0/2",
                    "gpu01 mlx5_0/1 2 4xNDR edge, \"one\"/1", "gpu02 mlx4_0/2 3 4xFDR10 edge, \"one\"/10"))
        << name;
    EXPECT_EQ((*fabric)[*fabric->find_port(Lid{3})].guid, Guid{0xc2}) << name;
    EXPECT_EQ(fabric->switches().size(), 1) << name;
    for (std::size_t length = 0; length < text.size(); ++length) {
      const auto read = parse_topology(text.substr(0, length), "f");
      EXPECT_TRUE(!read || cables(*read) == cables(*fabric)) << name << " " << length;
    }
  }
}

TEST(Topology, IbdiagnetsTablesGiveLanesAndTableSizesByColumnName) {
  const std::string text = seed("topology/edge.db_csv");
  for (const std::string& saved : {text, replaced(replaced(text, ",", ";"), "\n", ";;\n")}) {
    const Dump dump = parse_dump(saved, "f").value();
    const PortFacts host = dump.ports[*dump.fabric.find_port(Lid{2})];
    EXPECT_EQ(std::tuple(host.lanes_offered, host.lanes, host.low_entries, host.high_entries),
              std::tuple(4, 2, 6, 8));
  }
  EXPECT_THAT(refusal(parse_dump(replaced(text, "LinkSpeedActv", "Speed"), "f")),
              HasSubstr("f:10: the table PORTS has no column LinkSpeedActv"));
  EXPECT_THAT(refusal(parse_dump(replaced(text, "0xa0,10,0xc0", "0xa0,11,0xc0"), "f")),
              HasSubstr("f:21: PORTS lacks port 11"));
}

TEST(Topology, PassesOverColourCodesWithAWarning) {
  const std::string text = seed("topology/plain.topo");
  const Dump dump = parse_dump(replaced(text, "Switch", "\x1b[01;31m\x1b[KSwitch\x1b[m"), "f").value();
  EXPECT_TRUE(dump.fabric == parse_topology(text, "f").value());
  EXPECT_THAT(dump.warnings.at(0).what, HasSubstr("escape codes"));
}

TEST(VirtualPorts, ARealDumpGivesEachFunctionsPhysicalPort) {
  const auto path = testing::real_file("opensm/opensm-virtualization.dump");
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "the operators' files are not here";
  const VirtualPorts ports = parse_file(parse_virtual_ports, path, mebibyte).value();
  EXPECT_EQ(ports.size(), 3);
  EXPECT_EQ(ports.at(Guid{0xfa163e000062a357}), Guid{0x040973ffffc75168});
}

TEST(Topology, ReadsWhatItWroteWhateverBecameOfTheTabs) {
  const Fabric tree = routing::fat_tree({3, 6, 2, 30, {2, Speed::ndr}}).value();
  for (const char* tab : {"\t", "    ", ""}) {
    EXPECT_TRUE(parse_topology(replaced(format_topology(tree), "\t", tab), "f").value() == tree);
  }
}

TEST(Topology, NeverMisreadsADumpThatWasCutShort) {
  const Fabric tree = routing::fat_tree({.radix = 4, .hosts = 4}).value();
  const std::string text = format_topology(tree);
  for (std::size_t length = 0; length < text.size(); ++length) {
    if (const auto read = parse_topology(text.substr(0, length), "f")) {
      EXPECT_TRUE(*read == tree) << length;
    }
  }
}

TEST(Topology, NamesTheCauseOfARefusal) {
  const std::string text = seed("topology/ibdiagnet.topo");
  EXPECT_THAT(refusal(parse_topology(text + text, "f")),
              HasSubstr("f:17: node 0x00000000000000a1 is already listed on line 3"));
  EXPECT_THAT(refusal(parse_topology(replaced(text, "2xHDR", "2x???"), "f")),
              HasSubstr("f:4: the cable at director/L01/1 has no known width and speed"));
  EXPECT_THAT(refusal(parse_topology(replaced(text, "Switch 41", "Switch 4"), "f")),
              HasSubstr("f:10: port 7 is listed for a node with 4 ports"));
  EXPECT_THAT(refusal(parse_topology(replaced(text, "L01\" enh", "\nL01\" enh"), "f")),
              HasSubstr("f:3: cannot read"));
  EXPECT_THAT(refusal(parse_topology("tenants: {}", "f")), HasSubstr("no switch or adapter"));
}

TEST(Topology, ReadsRealOperatorsDumps) {
  if (!std::filesystem::exists(testing::real_file("topologies"))) {
    GTEST_SKIP() << "the operators' files are not here";
  }
  using Real = std::tuple<const char*, std::size_t, std::size_t>;
  for (const auto& [name, switches, hosts] :
       {Real("topologies/loginoff-qdr.topo", 8, 145), Real("topologies/psmn-x5.topo", 11, 89),
        Real("topologies/ufm-lab-mixed.topo", 2, 12), Real("topologies/topograph-ndr.topo", 40, 542),
        Real("topologies/ufm-director-hdr-putty.topo", 400, 2328),
        Real("topologies/selene-compute-hdr.topo", 666, 3675),
        Real("routes/avakas/ibnetdiscover-p.txt", 25, 281)}) {
    const auto fabric = read_topology(testing::real_file(name));
    ASSERT_TRUE(fabric) << refusal(fabric);
    EXPECT_EQ(fabric->switches().size(), switches) << name;
    EXPECT_EQ(fabric->host_ports().size(), hosts) << name;
  }
  EXPECT_THAT(refusal(read_topology(testing::real_file("topologies/topograph-truncated.topo"))),
              HasSubstr("cut short"));
}

TEST(ForwardingTables, ReadsEachDialectAndFollowsGuidsOverLids) {
  const Fabric tree = routing::fat_tree({.radix = 4, .hosts = 4}).value();
  const std::string text = seed("forwarding_tables/mixed.txt");
  const Routes routes = parse_forwarding_tables(text, "f", tree).value();
  const std::vector<NodeId> switches = tree.switches();
  EXPECT_THAT(routes.tables[switches[0]],
              ElementsAre(no_route, 1, no_route, no_route, no_route, no_route, no_route, no_route));
  EXPECT_EQ(routes.tables[switches[1]][1], 4);
  EXPECT_EQ(routes.tables[switches[2]][1], 2);
  EXPECT_THAT(refusal(parse_forwarding_tables(replaced(text, "0700", "0900"), "f", tree)),
              HasSubstr("1 of the topology's 3 switches have no table"));
  EXPECT_THAT(refusal(parse_forwarding_tables(replaced(text, ": 004", ": 005"), "f", tree)),
              HasSubstr("f:12: port 5 is named"));
}

TEST(ForwardingTables, ReadsWhatItWroteWithAnLmc) {
  Fabric tree = routing::fat_tree({.radix = 4}).value();
  const PortId host = tree.host_ports()[0];
  tree.set_address(host, tree[host].guid, Lid{32}, 2);
  const Routes routes = balanced_shortest_paths(tree);
  EXPECT_TRUE(parse_forwarding_tables(format_forwarding_tables(tree, routes), "f", tree).value() == routes);
}

}  // namespace
}  // namespace ibshare::formats
