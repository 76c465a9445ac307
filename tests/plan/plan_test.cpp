#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/fabrics.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::plan {
namespace {

using testing::dumbbell;
using ::testing::HasSubstr;
using testing::Planned;

const std::string three_weights =
    R"({a: {weight: 4, members: [l01, r01]}, b: {weight: 2, members: [l02, r02]},
                                      c: {weight: 1, members: [l03, r03]}})";

const Claim& on_trunk(const Planned& planned, const std::string& tenant) {
  return *planned.plan.links[planned.port("sw-l")]->find(planned.id(tenant));
}

std::string many_tenants(int count, const std::string& extra = "") {
  std::string text = "{" + extra;
  for (int i = 1; i <= count; ++i) text += fmt::format("t{0}: {{members: [l{0:02}, r{0:02}]}}, ", i);
  return text + "}";
}

TEST(Plan, WeightsBecomeLaneShares) {
  const Planned planned(dumbbell(4), three_weights);
  EXPECT_DOUBLE_EQ(on_trunk(planned, "a").asked, 0.5);
  EXPECT_NEAR(on_trunk(planned, "a").programmed, 0.5, 0.002);
  EXPECT_NEAR(on_trunk(planned, "c").programmed, 0.125, 0.002);
  EXPECT_EQ(planned.plan.tenants[planned.id("c")].enforcement, Enforcement::hardware);
}

TEST(Plan, EverySlMapsToALaneWithWeight) {
  for (int lanes : {2, 4, 8}) {
    for (const bool cc : {false, true}) {
      const Planned planned(dumbbell(21, lanes, cc),
                            many_tenants(20, "g: {min: 30%, members: [l21, r21]}, "));
      for (const auto& tables : planned.plan.settings.lanes) {
        if (!tables) continue;
        EXPECT_LE(tables->low.size(), 8U);
        for (const Vl vl : tables->sl2vl) {
          EXPECT_LT(raw(vl), lanes);
          EXPECT_GT(tables::table_share(tables->low, vl), 0);
        }
      }
      EXPECT_TRUE(on_trunk(planned, "g").own_lane);
      EXPECT_GE(on_trunk(planned, "g").programmed, 0.3);
    }
  }
}

TEST(Plan, AddingATenantMovesNoSlAndTouchesOnlyItsLinks) {
  const Planned before(dumbbell(4), three_weights);
  const Planned after(dumbbell(4), "{new: {members: [l03, l04]}, " + three_weights.substr(1),
                      before.plan.sls);
  for (const auto& [name, sl] : before.plan.sls) EXPECT_EQ(after.plan.sls.at(name), sl);
  for (const PortId port : before.plan.links.ids()) {
    if (!before.plan.links[port] || after.plan.links[port]->find(after.id("new")) != nullptr) continue;
    EXPECT_EQ(*before.plan.settings.lanes[port], *after.plan.settings.lanes[port]);
  }
}

TEST(Plan, SlsAreReusedWhereTenantsDoNotMeet) {
  const Planned before(dumbbell(20), many_tenants(14, "local: {members: [r19, r20]}, "));
  const Planned after(dumbbell(20), many_tenants(15, "local: {members: [r19, r20]}, "), before.plan.sls);
  EXPECT_EQ(after.plan.sls.at("t15"), after.plan.sls.at("local"));
}

TEST(Plan, PinnedAndReservedSlsAreNotGivenOut) {
  Planned planned(dumbbell(2), "{a: {members: [l01, r01]}, b: {sl: 1, members: [l02, r02]}}");
  planned.policy.reserved_sls.set(2);
  EXPECT_EQ(deploy(planned.site, planned.policy)->plan.sls.at("a"), Sl{3});
  planned.policy.reserved_sls.set();
  EXPECT_THAT(deploy(planned.site, planned.policy).error().text(), HasSubstr("reserved_sls"));
}

TEST(Plan, AHoseReservesTheSmallerSide) {
  const Planned planned(dumbbell(5), R"({db: {min_per_port: 10 Gb/s, members: ["l[01-05]", "r[01-02]"]}})");
  EXPECT_DOUBLE_EQ(on_trunk(planned, "db").guarantee, 20);
  EXPECT_DOUBLE_EQ(planned.plan.links[planned.port("l01")]->promised, 10);
  EXPECT_DOUBLE_EQ(planned.plan.tenants[planned.id("db")].headroom_gbps, 80);
}

TEST(Plan, GuaranteesThatDoNotFitShrinkAndAreRefused) {
  const Planned planned(dumbbell(2),
                        "{a: {min: 90 Gb/s, members: [l01, r01]}, b: {min: 30%, members: [l02, r02]}}");
  EXPECT_DOUBLE_EQ(on_trunk(planned, "a").guarantee, 75);
  const Result<> verdict = admit(planned);
  ASSERT_FALSE(verdict);
  EXPECT_THAT(verdict.error().text(), AllOf(HasSubstr("120%"), HasSubstr("sw-l/1"), HasSubstr("20 Gb/s")));
}

TEST(Plan, AWaitBoundIsKeptOrRefusedWithTheBestFigure) {
  const auto verdict = [](const std::string& wait) {
    const Planned planned(dumbbell(2), "{a: {max_wait: " + wait +
                                           ", members: [l01, r01]}, b: {weight: 9, members: [l02, r02]}}");
    return admit(planned);
  };
  EXPECT_TRUE(verdict("2us"));
  ASSERT_FALSE(verdict("100ns"));
  EXPECT_THAT(verdict("100ns").error().text(), HasSubstr("0.33 us"));
}

TEST(Plan, SaysWhatHoldsEachShare) {
  const auto held_by = [](Subnet subnet) {
    const Planned planned(std::move(subnet), three_weights);
    return planned.plan.tenants[planned.id("a")];
  };
  EXPECT_EQ(held_by(dumbbell(3, 1, true)).enforcement, Enforcement::feedback);
  EXPECT_EQ(held_by(dumbbell(3, 1, false)).enforcement, Enforcement::none);
  EXPECT_THAT(held_by(dumbbell(3, 4, false)).notes, Contains(HasSubstr("another tenant's SL")));
  Subnet mixed = dumbbell(3, 1, true);
  mixed.survey.capabilities[testing::port_of(mixed.fabric, "l03")].cc = false;
  EXPECT_THAT(held_by(mixed).reason, HasSubstr("some senders there lack congestion control"));
}

TEST(Plan, ANestedTenantAloneOnItsAdaptersIsHeldLikeAFlatOne) {
  const Planned planned(dumbbell(3, 1, true), R"({flat: {members: [l03, r03]},
      outer: {tenants: {x: {members: [l01, r01]}, y: {tenants: {z: {members: [l02, r02]}}}}}})");
  for (const TenantId id : planned.policy.tenants.ids())
    EXPECT_EQ(planned.plan.tenants[id].enforcement, Enforcement::feedback) << planned.policy.tenants[id].name;
}

TEST(Plan, SiblingsOnOneAdapterContendWithEachOtherOnly) {
  const Planned planned(dumbbell(2, 1, true),
                        "{outer: {tenants: {x: {members: [l01, r01]}, y: {members: [l01, r02]}}}}");
  EXPECT_EQ(planned.plan.tenants[planned.id("outer")].enforcement, Enforcement::feedback);
  EXPECT_THAT(planned.plan.tenants[planned.id("outer/x")].reason, HasSubstr("adapters do not mark packets"));
}

TEST(Plan, OnlyAGuaranteeThatIsDueALaneRestsOnTheShortestTimer) {
  const Planned planned(dumbbell(2, 2),
                        "{a: {min: 10%, members: [l01, r01]}, b: {min: 30%, members: [l02, r02]}}");
  EXPECT_EQ(planned.plan.tenants[planned.id("b")].resting_timer, 4);
  EXPECT_EQ(planned.plan.tenants[planned.id("a")].resting_timer, 16);
}

TEST(Plan, DevicesWithoutCcGetNoCcSettings) {
  const Planned planned(dumbbell(3, 4, false), three_weights);
  EXPECT_THAT(planned.plan.settings.adapters, ::testing::Each(nullptr));
  EXPECT_THAT(planned.plan.settings.switches, ::testing::Each(nullptr));
}

TEST(Plan, ACapHoldsOnEverySlUnderEitherReadingOfTheTable) {
  const Planned planned(dumbbell(1), "{a: {max_per_port: 20 Gb/s, members: [l01, r01]}}");
  const AdapterCc& cc = *planned.plan.settings.adapters[planned.port("l01")];
  for (const SlCc& sl : cc.by_sl) EXPECT_DOUBLE_EQ(delay_of((*cc.table)[sl.min_index]), 5);
  EXPECT_TRUE(std::ranges::is_sorted(*cc.table, {}, delay_of));
}

TEST(Plan, NestedTenantsSplitTheirParentsShare) {
  const Planned planned(dumbbell(3, 8, false), R"({other: {weight: 3, members: [l03, r03]},
      lab: {weight: 4, members: ["l[01-02]", "r[01-02]"],
            tenants: {x: {weight: 3, members: [l01, r01]}, y: {members: [l02, r02]}}}})");
  EXPECT_DOUBLE_EQ(on_trunk(planned, "lab/x").asked, 0.375);
  EXPECT_NEAR(on_trunk(planned, "lab").programmed, 0.5, 0.002);
  EXPECT_TRUE(on_trunk(planned, "lab").own_lane);
}

}  // namespace
}  // namespace ibshare::plan
