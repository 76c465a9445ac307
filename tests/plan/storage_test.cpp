// Tenants that serve others' ports, path records, and the site's own SLs.
#include <gmock/gmock.h>

#include "policy/reader.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::plan {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Subnet sorting_dumbbell(int lanes, bool cc = false) {
  Subnet subnet = testing::dumbbell(4, lanes, cc);
  for (PortCapabilities& offer : subnet.survey.capabilities) offer.by_input = true;
  return subnet;
}

const std::string store_and_job =
    "{store: {min: 40%, members: r01, serves: 'tenant:job'}, job: {members: [l01, l02, r02]}}";

PortId towards(const testing::Planned& planned, const std::string& host) {
  return planned.subnet.fabric[planned.port(host)].peer;
}

Sl2Vl map_between(const testing::Planned& planned, const std::string& host, PortId output) {
  return planned.plan.settings.lanes[output]->map_from(planned.subnet.fabric[towards(planned, host)].number);
}

TEST(Serves, WithoutItALoneServersGuaranteeIsNotCalledHeld) {
  const testing::Planned planned(sorting_dumbbell(4), "{store: {min: 40%, members: r01}}");
  EXPECT_EQ(guarantee_held(planned, planned.id("store")), false);
  EXPECT_THAT(planned.plan.tenants[planned.id("store")].notes.at(0), HasSubstr("'serves'"));
}

TEST(Serves, TwoLanesHoldAClientsOwnTrafficApartFromItsStorage) {
  const testing::Planned planned(sorting_dumbbell(2, true), store_and_job);
  for (const plan::TenantPlan& tenant : planned.plan.tenants)
    EXPECT_NE(tenant.enforcement, Enforcement::none) << tenant.reason;
}

TEST(Serves, IsGuaranteedBothWaysAndNowhereElse) {
  const testing::Planned planned(sorting_dumbbell(4), store_and_job);
  const auto guarantee = [&](PortId port) {
    const Claim* claim = planned.plan.links[port]->find(planned.id("store"));
    return claim != nullptr ? claim->guarantee : 0;
  };
  for (const char* node : {"l01", "r01", "r02", "sw-l", "sw-r"})
    EXPECT_EQ(guarantee(planned.port(node)), 40) << node;
  for (const char* host : {"l01", "r01", "r02"}) EXPECT_EQ(guarantee(towards(planned, host)), 40) << host;
  EXPECT_EQ(guarantee(planned.port("l03")) + guarantee(towards(planned, "l03")), 0);
  EXPECT_THAT(admit(testing::Planned(sorting_dumbbell(4),
                                     "{store: {min: 40%, members: r01, serves: l01}, "
                                     "job: {min: 70%, members: [l01, l02]}}"))
                  .error()
                  .what,
              HasSubstr("110%"));
}

TEST(Serves, ReservesAHoseForEachServerAndNotForEachClient) {
  const testing::Planned planned(sorting_dumbbell(4),
                                 "{store: {min_per_port: 10 Gb/s, members: [l04, r04], serves: '*'}}");
  const auto guarantee = [&](PortId port) { return planned.plan.links[port]->find(TenantId{1})->guarantee; };
  EXPECT_EQ(guarantee(planned.port("sw-l")), 20);
  EXPECT_EQ(guarantee(towards(planned, "l01")), 10);
  EXPECT_EQ(guarantee(towards(planned, "l04")), 10);
}

TEST(Serves, ItsSlIsAnExceptionOnlyOnTheWayToAServer) {
  for (const int lanes : {2, 4}) {
    const testing::Planned planned(sorting_dumbbell(lanes), store_and_job);
    const auto lane = [&](PortId port, const char* name) {
      return planned.plan.links[port]->find(planned.id(name))->vl;
    };
    const PortId trunk = planned.port("sw-l");
    Sl2Vl expected{};
    expected.fill(lane(trunk, "job"));
    expected[raw(planned.plan.sls.at("store"))] = lane(trunk, "store");
    EXPECT_NE(lane(trunk, "job"), lane(trunk, "store"));
    EXPECT_EQ(map_between(planned, "l01", trunk), expected);
    EXPECT_THAT(map_between(planned, "l03", trunk), Each(Vl{0}));
    const PortId to_client = towards(planned, "l02");
    EXPECT_NE(lane(to_client, "job"), lane(to_client, "store"));
    EXPECT_THAT(map_between(planned, "l01", to_client), Each(lane(to_client, "job")));
  }
}

TEST(Serves, IsHeldOnOneSwitchButNotWhereAJobCouldBorrowItsSl) {
  const std::string near =
      "{store: {min: 40%, members: l04, serves: 'l0*'}, job: {min: 30%, members: [l01, l02]}}";
  const testing::Planned local(sorting_dumbbell(4), near);
  EXPECT_EQ(guarantee_held(local, local.id("store")), true);
  EXPECT_EQ(guarantee_held(local, local.id("job")), true);
  EXPECT_EQ(guarantee_held(testing::Planned(sorting_dumbbell(4), store_and_job), TenantId{1}), false);
}

TEST(Serves, ACapOfEitherTenantLeavesTheOthersSlAlone) {
  const testing::Planned planned(sorting_dumbbell(4, true),
                                 "{store: {members: r01, serves: 'l0*', max_per_port: 50Gb/s}, "
                                 "job: {members: [l01, l02], max_per_port: 10Gb/s}}");
  const auto capped = [&](const char* host, std::size_t sl) {
    return planned.plan.settings.adapters[planned.port(host)]->by_sl[sl].min_index > 0;
  };
  EXPECT_FALSE(capped("l01", 1));
  EXPECT_TRUE(capped("l01", 2) && capped("l01", 0) && capped("r01", 1));
  EXPECT_FALSE(capped("l03", 5));
}

TEST(Serves, NamesWhatItCannotFind) {
  const testing::Planned planned(
      sorting_dumbbell(4), "{store: {members: r01, serves: [{tenant: jobs}, x1, l01]}, job: {members: l02}}");
  EXPECT_THAT(planned.members.served[TenantId{1}], ElementsAre(planned.port("l01")));
  ASSERT_EQ(planned.members.warnings.size(), 2U);
  EXPECT_THAT(planned.members.warnings[0].text(), HasSubstr("'x1'"));
  EXPECT_THAT(planned.members.warnings[1].text(), HasSubstr("did you mean 'job'"));
  EXPECT_THAT(policy::parse_policy("tenants: {a: {members: 'tenant:b'}}", "p").error().what,
              HasSubstr("only 'serves'"));
}

TEST(PathSls, ServiceComesBeforeMembershipAndTheInnermostBeforeItsParent) {
  const testing::Planned planned(sorting_dumbbell(4),
                                 "{job: {members: ['l0[1-3]', r01], tenants: {step: {members: [l01, l02]}}}, "
                                 "store: {members: [r01, r02], serves: [l01, l04]}}");
  const PathSls paths = PathSls::of(path_rules(planned));
  const auto between = [&](const char* a, const char* b) {
    const auto guid = [&](const char* host) { return planned.subnet.fabric[planned.port(host)].guid; };
    EXPECT_EQ(paths.between(guid(a), guid(b)), paths.between(guid(b), guid(a)));
    return paths.between(guid(a), guid(b));
  };
  EXPECT_EQ(between("l01", "r01"), planned.plan.sls.at("store"));
  EXPECT_EQ(between("r01", "r02"), planned.plan.sls.at("store"));
  EXPECT_EQ(between("l01", "l02"), planned.plan.sls.at("job/step"));
  EXPECT_EQ(between("l03", "r01"), planned.plan.sls.at("job"));
  EXPECT_EQ(between("l01", "l04"), std::nullopt);
  EXPECT_EQ(between("l03", "r02"), std::nullopt);
}

// SL 8 has VL1, with a quarter of the low table and a high entry.
Subnet with_site_lane(int lanes, bool high) {
  Subnet subnet = sorting_dumbbell(lanes);
  LaneTables site{.low = {{Vl{0}, 192}, {Vl{1}, 64}}};
  if (high) site.high = {{Vl{0}, 4}, {Vl{1}, 16}};
  site.sl2vl[8] = Vl{1};
  for (const bool on_switch : {false, true}) subnet.survey.site_tables[{on_switch, lanes}] = site;
  return subnet;
}

TEST(SiteSls, AReservedSlKeepsItsLaneWeightAndPriority) {
  const std::string tenants =
      "{a: {min: 40%, members: [l01, r01]}, b: {members: [l02, r02]}}\nreserved_sls: 8";
  for (const int lanes : {2, 4, 8}) {
    const testing::Planned planned(with_site_lane(lanes, true), tenants);
    for (const PortId port : planned.plan.links.ids()) {
      if (!planned.plan.links[port]) continue;
      const LaneTables& tables = *planned.plan.settings.lanes[port];
      EXPECT_THAT(tables.high, ElementsAre(VlArbEntry{Vl{1}, 16}));
      EXPECT_NEAR(tables::table_share(tables.low, Vl{1}), 0.25, 0.03);
      for (unsigned input = 0; input < 6; ++input) {
        const Sl2Vl map = tables.map_from(input);
        EXPECT_TRUE(map[8] == Vl{1} && std::ranges::count(map, Vl{1}) == 1);
      }
    }
    EXPECT_THAT(planned.plan.tenants[TenantId{1}].notes.front(), HasSubstr("high priority"));
  }
  EXPECT_EQ(guarantee_held(testing::Planned(with_site_lane(4, false), tenants), TenantId{1}), true);
}

TEST(SiteSls, ThoseFoundAreNotGivenOutButNoTenantIsMovedOffOne) {
  Subnet subnet = with_site_lane(4, false);
  subnet.site_sls.set(1).set(2).set(8);
  const testing::Planned planned(subnet, "{a: {members: [l01, r01]}, b: {members: [l02, r02]}}",
                                 {{"b", Sl{2}}});
  EXPECT_EQ(planned.plan.sls, (SlAssignment{{"default", Sl{0}}, {"a", Sl{3}}, {"b", Sl{2}}}));
  EXPECT_EQ(planned.plan.settings.lanes[planned.port("sw-l")]->sl2vl[8], Vl{1});
  ASSERT_EQ(surprises(planned).size(), 1U);
  EXPECT_THAT(surprises(planned)[0].what, HasSubstr("b has SL 2, which the site uses too"));

  subnet = sorting_dumbbell(4);
  subnet.fabric.describe(subnet.fabric[testing::port_of(subnet.fabric, "r04")].node,
                         "Mellanox Technologies Aggregation Node");
  EXPECT_EQ(testing::Planned(subnet, "{a: {members: l01}}").plan.sls.at("a"), Sl{2});
}

TEST(Surprises, AWaitBoundThatBuysBandwidthIsNamedWithItsFigures) {
  const auto with_bound = [](const std::string& bound) {
    return surprises(testing::Planned(
        sorting_dumbbell(4),
        "{db: {max_wait: " + bound + ", members: [l01, r01]}, job: {weight: 3, members: [l02, r02]}}"));
  };
  EXPECT_THAT(with_bound("20us"), IsEmpty());
  ASSERT_EQ(with_bound("400ns").size(), 1U);
  EXPECT_THAT(with_bound("400ns")[0].what,
              HasSubstr("gives db 50.0% of sw-l/1 instead of 20.0%, which costs the others 30.0 Gb/s"));
}

}  // namespace
}  // namespace ibshare::plan
