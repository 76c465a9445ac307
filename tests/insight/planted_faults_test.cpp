// Each test plants one fault in the lab, and asks what an operator would. The analysis sees only MADs.
#include <gmock/gmock.h>

#include "insight/diagnosis.hpp"
#include "insight/explanation.hpp"
#include "insight/overview.hpp"
#include "lab/runner/run.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::insight {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

// Runs a scenario for twelve periods, and looks at the last.
void after_running(const std::string& yaml, const std::function<void(const Status&)>& look) {
  const auto scenario = lab::parse_scenario(yaml + "period: 10ms\nduration: 120ms\n",
                                            testing::source_path("tests/scenarios/planted.yaml"));
  ASSERT_TRUE(scenario) << scenario.error().text();
  bool looked = false;
  const auto observer = [&](const lab::Step& step) {
    if (step.at < scenario->duration) return;
    look(step.status);
    looked = true;
  };
  ASSERT_TRUE(lab::run_scenario(*scenario, {.observer = observer}));
  EXPECT_TRUE(looked);
}

TenantId tenant_called(const Status& status, const std::string& name) {
  const auto& tenants = status.deployment->policy.tenants;
  return static_cast<TenantId>(std::ranges::find(tenants, name, &policy::Tenant::name) - tenants.begin());
}

std::vector<std::string> ids_of(const Findings& findings, Severity least = Severity::note) {
  std::vector<std::string> ids;
  for (const Finding& finding : findings) {
    EXPECT_TRUE(finding.severity == Severity::note || !finding.remedy.empty()) << finding.id;
    if (finding.severity >= least) ids.push_back(finding.id);
  }
  return ids;
}

Finding finding_called(const Findings& findings, const std::string& id) {
  const auto found = std::ranges::find(findings, id, &Finding::id);
  return found != findings.end() ? *found : Finding{.what = "no such finding"};
}

Findings explained(const Status& status, const std::string& tenant) {
  return explain(status, tenant_called(status, tenant)).value().findings;
}

const std::string two_tenants = R"(
topology: dumbbell.topo
policy:
  version: 1
  tenants:
    gold:   {weight: 3, sl: 1, members: [l01, r01]}
    bronze: {weight: 1, sl: 2, members: ["l[02-04]", "r[02-04]"]}
)";
const std::string both_busy = R"(
flows:
  - {tenant: gold, from: l01, to: r01}
  - {tenant: bronze, from: "l[02-04]", to: "r[02-04]"}
)";

TEST(Planted, NothingOnAHealthyBusyFabric) {
  after_running(two_tenants + both_busy + "hardware: {lanes: 4, cc: true}\n", [](const Status& status) {
    EXPECT_THAT(ids_of(diagnose(status), Severity::warning), IsEmpty());
    const Explanation gold = explain(status, tenant_called(status, "gold")).value();
    EXPECT_THAT(ids_of(gold.findings), ElementsAre("fair-share"));
    ASSERT_EQ(gold.hops.size(), 3);
    EXPECT_TRUE(gold.hops[1].contended);
    EXPECT_NEAR(gold.hops[1].range->figure().value(), 75, 4);
    ASSERT_TRUE(gold.bottleneck);
    EXPECT_EQ(status.fabric().name(gold.bottleneck->root->port), "sw-l/39");
    EXPECT_EQ(some_tenants(status, gold.bottleneck->causes), "gold and bronze");

    // The other direction is empty.
    const auto back = explain(status, gold.tenant, gold.to, gold.from).value();
    EXPECT_FALSE(back.path_in_use);
    EXPECT_THAT(ids_of(back.findings), ElementsAre("no-contention"));
  });
}

TEST(Planted, AHostThatIsItsOwnLimit) {
  const std::string flows = "flows: [{tenant: gold, from: l01, to: r01, rate: 30 Gb/s}]\n";
  after_running(two_tenants + flows + "hardware: {lanes: 4, cc: true}\n", [](const Status& status) {
    EXPECT_THAT(find_trees(status), IsEmpty());
    EXPECT_THAT(finding_called(explained(status, "gold"), "no-contention").remedy, HasSubstr("PCIe"));
    EXPECT_THAT(ids_of(explained(status, "bronze")), ElementsAre("idle"));
  });
}

TEST(Planted, WrongSl) {
  const std::string flows = R"(
flows:
  - {tenant: gold, from: l01, to: r01}
  - {tenant: bronze, from: "l[02-04]", to: "r[02-04]", sl: 1}
)";
  after_running(two_tenants + flows + "hardware: {lanes: 4, cc: true}\n", [](const Status& status) {
    EXPECT_THAT(ids_of(diagnose(status), Severity::warning), ElementsAre("wrong-sl"));
    for (const char* tenant : {"bronze", "gold"}) {
      EXPECT_THAT(finding_called(explained(status, tenant), "wrong-sl").what,
                  HasSubstr("bronze has SL 2 but sends on SL 1 (that of gold), from l02"));
    }
    EXPECT_EQ(glance_at_tenants(status, find_trees(status))[0].condition, Condition::wrong_sl);
  });
}

const std::string hot_spot = R"(
topology: wide-trunk.topo
policy:
  version: 1
  tenants:
    bystander: {members: [l01, r01]}
    incast:    {members: ["l[02-03]", "r[05-06]", r02]}
flows:
  - {tenant: bystander, from: l01, to: r01}
  - {tenant: incast, from: "l[02-03]", to: r02}
  - {tenant: incast, from: "r[05-06]", to: r02}
)";

TEST(Planted, HotSpotWithAVictim) {
  after_running(hot_spot + "hardware: {lanes: 1, cc: false}\n", [](const Status& status) {
    const std::vector<Tree> trees = find_trees(status);
    ASSERT_THAT(trees, Not(IsEmpty()));
    EXPECT_EQ(trees[0].kind, RootKind::hot_spot);
    EXPECT_THAT(link_name(status.fabric(), trees[0].root->port), HasSubstr("-> r02"));
    EXPECT_THAT(trees[0].root->branches, Contains(lab::find_named_port(status.fabric(), "sw-l/39").value()));
    EXPECT_EQ(some_tenants(status, trees[0].causes), "incast");
    EXPECT_EQ(some_tenants(status, trees[0].victims), "bystander");
    EXPECT_THAT(ids_of(explained(status, "bystander")), Contains("victim"));
    EXPECT_THAT(ids_of(explained(status, "bystander")), Not(Contains("no-contention")));
    EXPECT_THAT(ids_of(explained(status, "incast")), Contains("own-traffic"));
  });
}

TEST(Planted, NoVictimInALaneOfItsOwn) {
  after_running(hot_spot + "hardware: {lanes: 4, cc: false}\n", [](const Status& status) {
    EXPECT_GT(status.measured(tenant_called(status, "bystander")).gbps, 90);
    EXPECT_THAT(ids_of(diagnose(status)), Contains("hot-spot"));
    EXPECT_THAT(ids_of(diagnose(status)), Not(Contains("victim")));
  });
}

TEST(Planted, SlowReceiver) {
  const std::string rest = R"(
hardware: {lanes: 4, cc: true, slow_receivers: [{hosts: r01, rate: 40 Gb/s}]}
flows: [{tenant: gold, from: l01, to: r01}]
)";
  after_running(two_tenants + rest, [](const Status& status) {
    ASSERT_EQ(find_trees(status).size(), 1);
    EXPECT_EQ(find_trees(status)[0].kind, RootKind::slow_receiver);
    EXPECT_THAT(ids_of(diagnose(status), Severity::warning), ElementsAre("slow-receiver"));
    EXPECT_THAT(finding_called(explained(status, "gold"), "slow-receiver").what,
                HasSubstr("r01 mlx5_0 is a slow receiver"));
  });
}

TEST(Planted, BrokenGuarantee) {
  const std::string squatted = R"(
topology: dumbbell.topo
hardware: {lanes: 4, cc: false, per_sl_counters: true, sl2vl_by_input: false}
policy:
  version: 1
  tenants:
    storage: {min: 60%, sl: 1, members: [l01, r01]}
    batch:   {sl: 2, members: ["l[02-04]", "r[02-04]"]}
flows:
  - {tenant: storage, from: l01, to: r01}
  - {tenant: batch, from: "l[02-04]", to: "r[02-04]", sl: 1}
)";
  after_running(squatted, [](const Status& status) {
    EXPECT_THAT(ids_of(diagnose(status), Severity::error), ElementsAre("guarantee-broken"));
    const Finding first = explained(status, "storage").front();
    EXPECT_THAT(first.what, HasSubstr("of its guaranteed 60.0 Gb/s on sw-l/39"));
    EXPECT_THAT(first.remedy, HasSubstr("batch"));
    EXPECT_EQ(glance_at_tenants(status, find_trees(status))[0].condition, Condition::under_guarantee);
  });
}

TEST(Planted, DevicesWithoutCc) {
  const std::string hardware = "hardware: {lanes: 4, cc: true, without_cc: [sw-l, l03]}\n";
  after_running(two_tenants + both_busy + hardware, [](const Status& status) {
    const Findings findings = diagnose(status);
    EXPECT_THAT(ids_of(findings, Severity::warning),
                UnorderedElementsAre("switch-without-cc", "adapter-without-cc"));
    EXPECT_THAT(finding_called(findings, "switch-without-cc").what, HasSubstr("on sw-l:"));
    EXPECT_THAT(finding_called(findings, "adapter-without-cc").what, HasSubstr("on l03 mlx5_0/1:"));
    EXPECT_THAT(ids_of(explained(status, "gold"), Severity::warning), ElementsAre("switch-without-cc"));
  });
}

TEST(Planted, TenantsThatNothingHoldsOnDifferentLinksAreOneWarning) {
  const std::string scenario = R"(
topology: dumbbell.topo
policy:
  tenants:
    a: {members: [l01, r01]}
    b: {members: [l02, r02]}
    c: {members: ["l0[3-4]"]}
    d: {members: ["l0[3-4]"]}
    e: {members: ["l0[5-6]"]}
    f: {members: ["l0[5-6]"]}
hardware: {lanes: 1, cc: false}
flows: [{name: a, from: l01, to: r01}]
)";
  after_running(scenario, [](const Status& status) {
    Findings findings = diagnose(status);
    std::erase_if(findings, [](const Finding& finding) { return finding.id != "not-enforced"; });
    std::size_t tenants = 0;
    int of_cc = 0;
    for (const Finding& finding : findings) {
      tenants += finding.tenants.size();
      of_cc += finding.what.ends_with("does no congestion control") ? 1 : 0;
    }
    EXPECT_EQ(tenants, 6);
    EXPECT_EQ(of_cc, 1);
  });
}

TEST(Planted, AGuaranteeThatOthersCouldTakeIsAWarningBeforeTheyDo) {
  const std::string scenario = R"(
topology: dumbbell.topo
policy: {tenants: {a: {min: 40%, members: [l01, r01]}, b: {members: [l02, r02]}}}
hardware: {lanes: 1, cc: false}
flows: [{tenant: a, from: l01, to: r01}]
)";
  after_running(scenario, [](const Status& status) {
    const Finding finding = finding_called(diagnose(status), "guarantee-not-held");
    EXPECT_THAT(finding.what, HasSubstr("a: its guarantee is not held: on "));
    EXPECT_THAT(finding.remedy, HasSubstr("use more VLs"));
  });
}

// One that it may not clear is planted in the live lab.
TEST(Planted, AStuckCounterThatTheCollectorClearsLeavesNoWarning) {
  const std::string rest = "hardware: {lanes: 4, cc: true}\nfaults: {stuck_wait: [sw-l/39]}\n";
  after_running(two_tenants + both_busy + rest, [](const Status& status) {
    EXPECT_THAT(ids_of(diagnose(status), Severity::warning), IsEmpty());
  });
}

}  // namespace
}  // namespace ibshare::insight
