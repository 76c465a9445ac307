// Lanes by input port, adaptive routing, and what is said of each guarantee.
#include <gmock/gmock.h>

#include "plan/deployment.hpp"
#include "policy/reader.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::plan {
namespace {

using ::testing::HasSubstr;

Deployment by_input_on(Subnet subnet, const std::string& tenants, bool by_input = true) {
  for (PortCapabilities& offer : subnet.survey.capabilities) offer.by_input = by_input;
  return deploy(std::make_shared<const Subnet>(std::move(subnet)),
                policy::parse_policy("tenants: {" + tenants + "}", "p").value())
      .value();
}

// Leaves a, b and c with hosts a1, a2 and so on, each with a link to every spine.
Subnet three_leaves(int spines, bool cc = false) {
  testing::FabricBuilder builder;
  std::vector<NodeId> tops;
  tops.reserve(spines);
  for (int i = 0; i < spines; ++i) tops.push_back(builder.add_switch("spine" + std::to_string(i)));
  for (const std::string name : {"a", "b", "c"}) {
    const NodeId leaf = builder.add_switch("leaf-" + name);
    for (const NodeId top : tops) builder.link(leaf, top);
    for (const char* host : {"1", "2"}) builder.add_host(name + host, leaf);
  }
  return builder.subnet(4, cc);
}

constexpr TenantId first_tenant{1};
const std::string gold_and_hog =
    "gold: {min: 30%, members: [l01, r01]}, hog: {members: ['l[02-04]', 'r[02-04]']}";
const std::string across_leaves = "gold: {min: 30%, members: '*1'}, hog: {members: '*2'}";

TEST(Verdict, LimitersHoldSharesAndCapsButNoGuarantee) {
  const std::string tenants = gold_and_hog + ", job: {max: 5 Gb/s, members: [l05, r05]}";
  const TenantId job{3};
  Subnet subnet = testing::dumbbell(5, 1, false);
  const Deployment without = by_input_on(subnet, tenants);
  EXPECT_EQ(without.plan.tenants[job].enforcement, Enforcement::none);
  EXPECT_THAT(without.plan.tenants[job].notes, ::testing::Contains(HasSubstr("max is not enforced")));

  for (const PortId port : subnet.fabric.host_ports()) subnet.survey.capabilities[port].rate_limits = true;
  const Deployment with = by_input_on(subnet, tenants);
  EXPECT_EQ(with.plan.tenants[job].enforcement, Enforcement::feedback);
  EXPECT_THAT(with.plan.tenants[job].reason, HasSubstr("rate limiters divide"));
  EXPECT_THAT(with.plan.tenants[job].notes, ::testing::IsEmpty());
  EXPECT_EQ(guarantee_held(with, first_tenant), false);
  EXPECT_EQ(with.plan.tenants[first_tenant].unheld_link, without.plan.tenants[first_tenant].unheld_link);
  EXPECT_THAT(with.plan.settings.limits, ::testing::Each(nullptr));

  subnet.survey.capabilities[testing::port_of(subnet.fabric, "l02")].rate_limits = false;
  EXPECT_EQ(by_input_on(subnet, tenants).plan.tenants[job].enforcement, Enforcement::none)
      << "a rival is free";
}

TEST(Verdict, AMaxBelowWhatTheGuaranteeComesToIsRefused) {
  const auto refusal = [](const std::string& keys) {
    const Result<> fits = admit(by_input_on(testing::dumbbell(1), "a: {members: [l01, r01], " + keys + "}"));
    return fits ? "" : fits.error().text();
  };
  EXPECT_EQ(refusal("max: 30 Gb/s, min: 30%, min_per_port: 15 Gb/s"), "");
  EXPECT_THAT(refusal("max: 29 Gb/s, min: 30%"), HasSubstr("a max of 29 Gb/s, but its min on"));
  EXPECT_THAT(refusal("max: 29 Gb/s, min_per_port: 15 Gb/s"), HasSubstr("on 2 ports is 30 Gb/s"));
}

TEST(Verdict, AnInputsOwnLaneHoldsAGuaranteeOnAnySl) {
  const Deployment planned = by_input_on(testing::dumbbell(4, 4, false), gold_and_hog);
  EXPECT_EQ(guarantee_held(planned, first_tenant), true);
  EXPECT_EQ(guarantee_held(planned, TenantId{2}), std::nullopt);
  const Fabric& fabric = planned.subnet.fabric;
  const LaneTables& trunk = *planned.plan.settings.lanes[testing::port_of(fabric, "sw-l")];
  EXPECT_THAT(trunk.map_from(fabric[fabric[testing::port_of(fabric, "l01")].peer].number),
              ::testing::Each(Vl{1}));
  EXPECT_THAT(trunk.map_from(fabric[fabric[testing::port_of(fabric, "l03")].peer].number),
              ::testing::Each(Vl{2}));
}

TEST(Verdict, WithOneMapThreeRivalsCanLeaveAQuarterOfItsLane) {
  const Deployment planned = by_input_on(testing::dumbbell(4, 4, false), gold_and_hog, false);
  EXPECT_EQ(guarantee_held(planned, first_tenant), false);
  EXPECT_THAT(planned.plan.tenants[first_tenant].notes.at(0),
              HasSubstr("on sw-l/1 it is sure of only 8.3 of 30 Gb/s"));
}

TEST(Verdict, PastTheLeafNothingIsSureToStopATenantOnAnothersSl) {
  const Deployment without = by_input_on(three_leaves(1), across_leaves);
  EXPECT_EQ(guarantee_held(without, first_tenant), false);
  EXPECT_THAT(without.plan.tenants[first_tenant].notes.at(0),
              ::testing::AllOf(HasSubstr("spine0"), HasSubstr("keep to their own SLs")));
  EXPECT_EQ(guarantee_held(by_input_on(three_leaves(1, true), across_leaves), first_tenant), false);
}

TEST(Verdict, OnALeafCcHoldsAGuaranteeInASharedLane) {
  EXPECT_EQ(guarantee_held(by_input_on(testing::dumbbell(4, 1, true), gold_and_hog), first_tenant), true);
  EXPECT_EQ(guarantee_held(by_input_on(testing::dumbbell(4, 1, false), gold_and_hog), first_tenant), false);
}

TEST(Verdict, AGuaranteeSharesALaneOnlyIfEachInputsTurnIsEnough) {
  const Deployment planned =
      by_input_on(testing::dumbbell(6, 2, false),
                  "gold: {min: 30%, members: [l01, r01]}, silver: {weight: 3, members: ['l[02-03]', "
                  "'r[02-03]']}, tin: {members: ['l[04-06]', 'r[04-06]']}");
  const LinkPlan& trunk = *planned.plan.links[testing::port_of(planned.subnet.fabric, "sw-l")];
  EXPECT_EQ(trunk.claims[1].vl, trunk.claims[2].vl);
  EXPECT_GE(tables::table_share(trunk.tables->low, trunk.claims[1].vl), 0.9 - 1e-9);
  EXPECT_EQ(guarantee_held(planned, first_tenant), true);
}

TEST(AdaptiveRouting, ATenantIsPlannedAndAdmittedOnEveryShortestPath) {
  Subnet subnet = three_leaves(2);
  const std::string apart = "x: {min: 60%, members: [a1, b1]}, y: {min: 60%, members: [a2, b2]}";
  EXPECT_TRUE(admit(by_input_on(subnet, apart))) << "the tables give each a spine";
  subnet.survey.adaptive = true;
  const Deployment planned = by_input_on(subnet, apart);
  EXPECT_EQ(planned.plan.overbooked.size(), 8);
  EXPECT_EQ(planned.plan.links[testing::port_of(subnet.fabric, "leaf-c")]->claims.size(), 1);
}

}  // namespace
}  // namespace ibshare::plan
