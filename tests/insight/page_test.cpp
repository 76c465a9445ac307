#include "insight/page.hpp"

#include <gmock/gmock.h>

#include "insight/diagnosis.hpp"
#include "insight/explanation.hpp"
#include "insight/switch_labels.hpp"
#include "insight/tiers.hpp"
#include "routing/fat_tree.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::insight {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

// The plan as it is, but on another subnet.
Status status_on(const Subnet& subnet, const Deployment& planned) {
  return Status::of(std::make_shared<const Deployment>(
      Deployment{std::make_shared<const Subnet>(subnet), planned.policy, planned.members, planned.plan}));
}

TEST(Tiers, FollowTheLevelsOfAFatTree) {
  const Fabric fabric = routing::fat_tree({3, 8}).value();
  const auto tiers = arrange_in_tiers(fabric);
  ASSERT_THAT(tiers, ElementsAre(SizeIs(32), SizeIs(32), SizeIs(16)));
  for (const NodeId leaf : tiers[0]) EXPECT_THAT(hosts_on(fabric, leaf), SizeIs(4));
}

TEST(Tiers, ASpineWithTheManagersHostStaysASpine) {
  testing::FabricBuilder builder;
  const NodeId spine = builder.add_switch("spine");
  builder.add_host("sm", spine);
  const NodeId leaf10 = builder.add_switch("leaf10");
  const NodeId leaf9 = builder.add_switch("leaf9");
  for (const NodeId leaf : {leaf10, leaf9}) {
    builder.link(leaf, spine);
    for (int i = 0; i < 8; ++i) builder.add_host("host", leaf);
  }
  EXPECT_THAT(arrange_in_tiers(builder.fabric), ElementsAre(ElementsAre(leaf9, leaf10), ElementsAre(spine)));
}

TEST(SwitchLabels, AreShortAndTellSwitchesApart) {
  testing::FabricBuilder builder;
  const auto add = [&](const std::string& description) { return builder.add_switch(description); };
  const std::vector<NodeId> nodes{add("MF0;ib1:SX6036/U1"), add("MF0;hall-A:MCS8500/L01/U2"), add("leaf:3"),
                                  add("QLogic 12800-180 GUID=0x00066a00e8001310 L101"),
                                  add("\u00e9" + std::string(30, 'x') + "y\u00e9" + std::string(29, 'x'))};
  const NodeId twin = add("Quantum Mellanox Technologies");
  add("Quantum Mellanox Technologies");
  const NodeId nameless = add("");
  const ByNode<std::string> labels = label_switches(builder.fabric);
  std::vector<std::string> named;
  named.reserve(nodes.size());
  for (const NodeId node : nodes) named.push_back(labels[node]);
  EXPECT_THAT(named, ElementsAre("ib1", "hall-A/L01/U2", "leaf:3", "~0 GUID=0x00066a00e8001310 L101",
                                 "~" + std::string(29, 'x')));
  EXPECT_EQ(labels[twin], to_string(builder.fabric[twin].guid));
  EXPECT_EQ(labels[nameless], to_string(builder.fabric[nameless].guid));
}

TEST(Page, LabelsEverySwitchHoweverMany) {
  for (const int radix : {4, 16}) {
    testing::FabricBuilder builder;
    builder.fabric = routing::fat_tree({3, radix}).value();
    const testing::Planned planned(builder.subnet(), "{}");
    const std::string html = render_page(Status::of(planned.shared()), {});
    for (const NodeId node : builder.fabric.switches())
      ASSERT_NE(html.find(">" + builder.fabric[node].description + "</text>"), std::string::npos);
    EXPECT_EQ(html.find("rotate(-90") != std::string::npos, radix == 16);
    EXPECT_EQ(html.find("Fit to the page") != std::string::npos, radix == 16);
  }
}

TEST(Page, KeepsHostileNamesAsText) {
  const std::string hostile = "</title><script>'\"&\x1b[2J{{title}}";
  testing::Planned planned(testing::dumbbell(2), "{a: {min: 20%, members: [l01, r01]}}");
  const TenantId tenant = planned.id("a");
  const PortId sender = planned.port("l01");
  const PortId root = planned.subnet.fabric[planned.port("r01")].peer;
  Subnet renamed = planned.subnet;
  for (const NodeId node : renamed.fabric.nodes().ids()) renamed.fabric.describe(node, hostile);
  planned.policy.tenants[tenant].name = planned.policy.file = planned.plan.tenants[tenant].reason = hostile;
  control::Report report{
      .tenants = ByTenant<control::TenantReport>(
          2, {.range = estimate::Range{10, 10}, .gbps = 10, .wrong_sl = Sl{7}, .guarantee_broken_at = root}),
      .senders = {{.port = sender, .tenant = tenant, .gbps = 10, .sls = {Sl{7}}}},
      .roots = {{root, 10, true, {{tenant, 10, 20, 20, true}}, {sender}, {tenant}}},
      .loads = {{root, 10, true}},
      .stuck_ports = {sender}};
  Status status = status_on(renamed, planned);
  status.report = std::make_shared<const control::Report>(report);
  const std::string html = render_page(status, {hostile, 100, diagnose(status), [](TenantId) {
                                                  return std::vector<RateSample>{{98, 5}, {99, 10}};
                                                }});
  EXPECT_THAT(html, HasSubstr("&lt;/title&gt;&lt;script&gt;&apos;&quot;&amp;?[2J{{title}}"));
  EXPECT_THAT(html, HasSubstr("guarantee 20"));
  for (const char* raw_text : {"<script", "'\"&", "\x1b", " nan"})
    EXPECT_THAT(html, Not(HasSubstr(raw_text)));
}

TEST(Page, OfAPlanClaimsNoMeasurement) {
  const testing::Planned planned(testing::dumbbell(2), "{a: {min: 50%, members: [l01, r01]}}");
  const Status status = Status::of(planned.shared());
  const std::string html = render_page(status, {.state = "fits", .findings = diagnose(status)});
  EXPECT_THAT(html, HasSubstr("sw-l/1 -&gt; sw-r: 50% promised"));
  EXPECT_THAT(html, Not(HasSubstr("no link is contended")));
}

TEST(Explain, SaysWhatIsWrongWithTheEnds) {
  testing::Planned planned(testing::dumbbell(2), "{a: {members: [l01, r01]}, gone: {members: [x]}}");
  const Status status = Status::of(planned.shared());
  const TenantId a = planned.id("a");
  EXPECT_EQ(explain(status, a).value().findings.at(0).id, "not-measured");
  EXPECT_EQ(explain(status, planned.id("gone")).value().findings.at(0).id, "no-members");
  EXPECT_EQ(explain(status, a, planned.port("l02")).value().findings.at(0).id, "not-a-member");
  EXPECT_FALSE(explain(status, a, planned.port("l01"), planned.port("l01")));
  Subnet cut = planned.subnet;
  cut.fabric.disconnect(cut.fabric.port(cut.fabric.switches()[0], 1));
  EXPECT_THAT(explain(status_on(cut, planned), a, planned.port("l01"), planned.port("r01")).error().what,
              HasSubstr("no route"));
}

}  // namespace
}  // namespace ibshare::insight
