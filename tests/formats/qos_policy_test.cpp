// What OpenSM makes of these files is tested end to end.
#include "formats/qos_policy_file.hpp"
#include "tests/formats/seeds.hpp"

namespace ibshare::formats {
namespace {

const std::vector<PathRule> one_path_rule{{"gold", Sl{4}, {Guid{1}, Guid{2}}}};

TEST(QosPolicy, KeepsTheSitesTextWhereverItStandsAndHoweverOftenItIsRewritten) {
  const std::string before =
      "# ours\nqos-ulps\n  default : 0 # rest\n\tsdp, port-num 1-2, 7 : 3\nend-qos-ulps\n";
  const std::string after =
      "qos-levels\n qos-level\n  name: DEFAULT\n  mtu-limit: 4\n  sl: 5\n end-qos-level\nend-qos-levels\n";
  const std::string first = format_qos_policy(parse_site_rules(before, "f").value(), one_path_rule);
  EXPECT_THAT(first, HasSubstr("service-id: 0x10001-0x10002, 0x10007\n"));
  const SiteRules site = parse_site_rules(first + after, "f").value();
  EXPECT_EQ(site.text, before + after);
  EXPECT_EQ(site.sls, 0b101001);
  EXPECT_EQ(site.default_sl, Sl{5});
  const std::string second = format_qos_policy(site, one_path_rule);
  EXPECT_THAT(second, HasSubstr("name: ibshare_tenant_4\n        sl: 4\n        mtu-limit: 4\n"));
  EXPECT_EQ(format_qos_policy(parse_site_rules(second, "f").value(), one_path_rule), second);
}

TEST(QosPolicy, RefusesWhatItCouldNotCarryOver) {
  EXPECT_THAT(refusal(parse_site_rules("\nqos-ulps\ndefault : 0\n", "f")),
              HasSubstr("f:2: qos-ulps is not closed"));
  EXPECT_THAT(refusal(parse_site_rules("qos TRUE\n", "f")),
              HasSubstr("f:1: 'qos TRUE' does not start a section"));
  EXPECT_THAT(refusal(parse_site_rules("qos-ulps\nlustre : 1\n", "f")), HasSubstr("f:2: 'lustre"));
  EXPECT_THAT(refusal(parse_site_rules("qos-ulps\nsdp : 16\n", "f")), HasSubstr("not an SL"));
  EXPECT_THAT(refusal(parse_site_rules("# BEGIN IBShare\n", "f")), HasSubstr("'# END IBShare' is missing"));
}

TEST(QosPolicy, FindsThePartitionsSls) {
  SiteRules site;
  add_partition_sls(
      "Default=0x7fff, ipoib : ALL; # sl=9\nblue = 0x800a,\n sl=2 : ALL;\nblue, sl = 3 : 0x1; auto, sl=6 : "
      "ALL;",
      site);
  EXPECT_EQ(site.partitions, (std::map<std::uint16_t, Sl>{{0x0a, Sl{3}}, {0x7fff, Sl{0}}}));
  EXPECT_EQ(site.sls, 0b1001100);
}

}  // namespace
}  // namespace ibshare::formats
