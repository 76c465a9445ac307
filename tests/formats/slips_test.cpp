// Files as people save and type them.
#include <set>

#include "formats/forwarding_tables.hpp"
#include "formats/host_list.hpp"
#include "formats/node_names.hpp"
#include "formats/partitions_file.hpp"
#include "formats/port_tables.hpp"
#include "formats/topology_file.hpp"
#include "policy/reader.hpp"
#include "routing/fat_tree.hpp"
#include "tests/formats/seeds.hpp"

namespace ibshare::formats {
namespace {

TEST(YamlSlips, AreNamedAtTheirLine) {
  using Slip = std::pair<const char*, const char*>;
  for (const auto& [tenant, message] : {
           Slip(" {members: l01, weight: 1,5}", "f:2: weight: '1,5' has a comma, which may mark decimals"),
           Slip(" {members: l01,l02}", "f:2: members: 'l01,l02' has a comma, which ends the value"),
           Slip(" {members: l01, weight:4}", "f:2: unknown key 'weight:4'; write a colon and a space"),
           Slip("\n    weight:4\n    members: [l01]", "f:3: not valid YAML: 'weight:4'; write a colon"),
           Slip("\n    weight = 4\n\n    members: [l01]", "f:3: not valid YAML: 'weight = 4'; write a colon"),
           Slip("\n    members: \"l01\n  b:\n    members: \"l02\"",
                "f:3: the quote before 'l01' is left open"),
           Slip("\n    members: 'l01", "f:3: the quote before 'l01' is left open"),
           Slip(" {members: [\"l01, \"l02\"]}", "f:2: the quote before"),
           Slip("\n    // ours\n    members: l01", "f:3: not valid YAML: '// ours'; start a comment with #"),
           Slip("\n\tmembers: l01", "f:3: not valid YAML"),
           Slip(" {members: l01, tenants.b: 1}", "nest it, like 'tenants: {b: ...}'"),
           Slip(" {exclude: l01, tenants: {}}", "f:2: exclude: the tenant lists no members"),
       }) {
    EXPECT_THAT(refusal(policy::parse_policy(std::string("tenants:\n  a:") + tenant + "\n", "f")),
                HasSubstr(message));
  }
  EXPECT_THAT(refusal(parse_yaml("```yaml\na: b\n```\n", "f")),
              HasSubstr("f:1: not valid YAML: no line may start with '`'"));
}

TEST(YamlSlips, ThatLeaveNoDoubtAreRead) {
  const auto read = policy::parse_policy(
      "---\n# it's \"empty\n---\ntenants:\n  a: &x {members: o'neil, min_per_port: 2Gbps, min: 30\u202f%}\n"
      "  b: {<<: *x, min-per-port: 1Gbps}\n  c:\n    members: >-\n      \"odd\n    weight: \"3\"  # \"\n",
      "f");
  ASSERT_TRUE(read) << refusal(read);
  EXPECT_EQ(read->tenants[TenantId{1}].min_share, 0.3);
  EXPECT_EQ(read->tenants[TenantId{2}].min_per_port, 1);
  EXPECT_EQ(read->tenants[TenantId{3}].weight, 3);
  EXPECT_EQ(parse_yaml(R"("\u00e9\ud83d\ude00")", "f").value().text().value(), "\u00e9\U0001f600");
  EXPECT_FALSE(parse_optional_yaml("# all defaults\n", "f").value());
}

TEST(YamlSlips, TooManyValuesAreRefusedBeforeParsing) {
  for (const std::string_view item : {"a,", "[],", "\"a\",", ","}) {
    std::string text = "[";
    for (std::size_t i = 0; i <= max_yaml_values + 1; ++i) text += item;
    EXPECT_THAT(refusal(parse_yaml(text + "]", "f")), HasSubstr("f:1: the document passes the limit"))
        << item;
  }
}

TEST(Text, BytesThatAreNotUtf8AreNotPrinted) {
  EXPECT_EQ(printable("a\x9b[2J \xc2\x9b \xff \u5316"), "a?[2J ? ? \u5316");
}

// As a terminal or a web page would hand it on.
std::string as_pasted(const std::string& text) {
  return "\x1b[1;32m" + replaced(replaced(text, " ", "\u00a0"), "\n", "\x1b[0m\x1b[K\n\x1b[32m");
}

TEST(PastedText, GivesWhatTheOriginalGives) {
  for (const char* name : {"grouped.topo", "ports.topo", "edge.iblinkinfo", "edge.lst", "edge.db_csv"}) {
    const std::string text = seed(std::string("topology/") + name);
    EXPECT_TRUE(parse_topology(as_pasted(text), "f").value() == parse_topology(text, "f").value()) << name;
  }
  const Fabric tree = routing::fat_tree({.radix = 4}).value();
  const Routes routes = balanced_shortest_paths(tree);
  EXPECT_TRUE(parse_forwarding_tables(as_pasted(format_forwarding_tables(tree, routes)), "f", tree).value() ==
              routes);
  EXPECT_EQ(parse_node_names(as_pasted("0x3 \"oak hca\"\n"), "f").value(), (NodeNames{{Guid{3}, "oak hca"}}));
  const std::string tables = seed("smpquery/switch.txt");
  EXPECT_EQ(parse_smpquery(as_pasted(tables), "f").value().sl2vl, parse_smpquery(tables, "f").value().sl2vl);
  EXPECT_EQ(parse_yaml(as_pasted("a: b c\n"), "f").value().find("a")->text().value(), "b c");
}

TEST(PastedText, IsRefusedWhereOpenSmWouldMisreadIt) {
  EXPECT_THAT(refusal(parse_opensm_options("qos TRUE\nmax_op_vls\u00a02\n", "f")),
              HasSubstr("f:2: OpenSM would not understand the no-break space"));
  EXPECT_TRUE(parse_opensm_options("qos TRUE  #\u00a0on\n", "f"));
}

TEST(DbCsv, ANumberIsReadOrRefusedButNeverTakenForUnknown) {
  const std::string text = seed("topology/edge.db_csv");
  const Dump dump = parse_dump(replaced(text, ",3,2,6,", ",3.0,2.00,6.0,"), "f").value();
  const PortFacts& host = dump.ports[dump.fabric.host_ports()[0]];
  EXPECT_THAT((std::array{host.lanes_offered, host.lanes, host.low_entries}), ElementsAre(4, 2, 6));
  EXPECT_THAT(refusal(parse_dump(replaced(text, ",3,2,6,", ",3,2.5,6,"), "f")),
              HasSubstr("f:15: '2.5' is not a valid OpVLs"));
}

TEST(HostLists, FoldToWhatExpandsToTheSameNames) {
  const std::set<std::string> names{"gpu08", "gpu09",   "gpu10",   "gpu9",   "gpu100",
                                    "login", "r1n1.x2", "r1n2.x2", "r2n1.x2"};
  const std::vector<std::string> lists = fold_host_names(names);
  EXPECT_THAT(lists, ElementsAre("gpu[9,08-10,100]", "login", "r1n[1-2].x2", "r2n1.x2"));
  std::multiset<std::string> again;
  for (const std::string& list : lists) {
    const auto some = expand_host_list(list).value();
    again.insert(some.begin(), some.end());
  }
  EXPECT_TRUE(std::ranges::equal(again, names));
}

TEST(Partitions, WhatOpenSmRejectsIsReadWithOneWarningAtItsLine) {
  const Fabric tree = routing::fat_tree({.radix = 4, .hosts = 4}).value();
  using Slip = std::pair<std::string, const char*>;
  for (const auto& [text, cause] :
       {Slip("a=0x0a : ALL=full;\r\nb=2 : ALL;\r\n", "f:1: OpenSM rejects lines that end in CR"),
        Slip("\na=0x0a : all=full;\n", "f:2: OpenSM rejects a keyword"),
        Slip("a=0x0a :\n ALL\n;\n", "f:3: OpenSM rejects a ';'"),
        Slip("\xef\xbb\xbf# x\na=0x0a : ALL;\n", "f:1: OpenSM rejects a byte-order mark"),
        Slip("a=0x0a :" + std::string(4090, ' ') + "ALL;\n", "f:1: OpenSM rejects a line longer")}) {
    const PartitionsFile read = parse_partitions_file(text, "f", tree).value();
    EXPECT_EQ(read.ports.at(0x0a), tree.host_ports());
    ASSERT_EQ(read.warnings.size(), 1) << cause;
    EXPECT_THAT(read.warnings[0].text(), HasSubstr(cause));
  }
}

TEST(Partitions, ANameAloneContinuesTheEarlierOne) {
  const Fabric tree = routing::fat_tree({.radix = 4, .hosts = 4}).value();
  const PartitionsFile read =
      parse_partitions_file("a=0x0a : 0x0200000000000101;\na, ipoib : 0x0200000000000201;\n", "f", tree)
          .value();
  EXPECT_THAT(read.ports.at(0x0a), ElementsAre(tree.host_ports()[0], tree.host_ports()[1]));
  EXPECT_TRUE(read.warnings.empty());
}

TEST(NodeNames, SkipsAGuidWithoutAName) {
  EXPECT_EQ(parse_node_names("0x1\n0x2 \"\"\n0x3 \"oak\"\n", "f").value(), (NodeNames{{Guid{3}, "oak"}}));
}

TEST(Smpquery, RefusesPartsOfDifferentPorts) {
  const std::string tables =
      "# VLArbitration tables: Lid 2 port 39 LowCap 8 HighCap 8\n# Low priority\nVL : |0x0|\nWEIGHT: |0x1|\n";
  EXPECT_TRUE(parse_smpquery(tables + "# Port info: Lid 2 port 39\n", "f"));
  for (const char* other :
       {"# Port info: Lid 4 port 39", "# Port info: Lid 2 port 0", "ports: in 1, out 3: | 0|"})
    EXPECT_THAT(refusal(parse_smpquery(tables + other, "f")), HasSubstr("f:5: this part is of"));
}

}  // namespace
}  // namespace ibshare::formats
