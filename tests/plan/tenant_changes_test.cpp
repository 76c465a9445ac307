// Which SLs tenants get as they come and go, and which changes are refused.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "tests/support/fabrics.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::plan {
namespace {

using ::testing::HasSubstr;

const std::string gold = "gold: {min: 40%, members: [l01, r01]}, ";

// A policy that grows as under a scheduler: each step is planned with the SLs of the one before.
class Growing {
 public:
  Growing(Subnet subnet, const std::string& tenants, const SlAssignment& stored = {})
      : now(std::make_unique<testing::Planned>(std::move(subnet), "{" + tenants + "}", stored)) {}

  // With the hosts of that number on both sides, or none for 0. A refused tenant is not added.
  Result<> add(const std::string& name, int host, double min_share = 0) {
    policy::Policy policy = now->policy;
    policy::Tenant tenant{.name = name, .min_share = min_share};
    for (const TenantId id : policy.tenants.ids()) {
      if (name.starts_with(policy.tenants[id].name + "/")) tenant.parent = id;
    }
    if (host != 0) tenant.members = {{fmt::format("l{0:02},r{0:02}", host)}};
    policy.tenants.push_back(tenant);
    auto next = std::make_shared<Deployment>(deploy(now->site, policy, {}, now->plan.sls, now.get()).value());
    return admit_addition(*now, *next).map([&] { now = next; });
  }

  void add_jobs(const std::string& account, int first, int last) {
    if (!now->plan.sls.contains(account)) {
      EXPECT_TRUE(add(account, 0));
    }
    for (int job = first; job <= last; ++job) EXPECT_TRUE(add(fmt::format("{}/job{}", account, job), job));
  }

  [[nodiscard]] Sl sl(const std::string& name) const { return now->plan.sls.at(name); }
  [[nodiscard]] std::vector<std::string> on_sl_of(const std::string& tenant) const {
    std::vector<std::string> names;
    for (const auto& [name, number] : now->plan.sls) {
      if (number == sl(tenant) && name != tenant) names.push_back(name);
    }
    return names;
  }

  std::shared_ptr<const Deployment> now;
};

TEST(ServiceLevels, NeitherAnAccountNorItsJobsJoinAGuaranteedSl) {
  Growing fabric(testing::dumbbell(30, 4, false), gold);
  fabric.add_jobs("a", 2, 14);
  fabric.add_jobs("b", 15, 20);
  fabric.add_jobs("c", 21, 22);
  EXPECT_THAT(fabric.on_sl_of("gold"), ::testing::IsEmpty());
  EXPECT_EQ(fabric.now->plan.tenants[TenantId{1}].enforcement, Enforcement::hardware);
}

TEST(ServiceLevels, ATenantAvoidsAGuaranteedSlThatItDoesNotMeet) {
  Growing fabric(testing::dumbbell(30, 4, false), "gold: {min: 40%, members: [l29, l30]}");
  for (int i = 1; i <= 16; ++i) EXPECT_TRUE(fabric.add(fmt::format("t{}", i), i));
  EXPECT_THAT(fabric.on_sl_of("gold"), ::testing::IsEmpty());
}

Result<> change(const Subnet& subnet, const std::string& from, const std::string& to, const char* name) {
  const testing::Planned before(subnet, "{" + from + "}");
  const testing::Planned alone(subnet, "{" + to + "}");
  return admit_addition(before, deploy(before.site, alone.policy, {}, before.plan.sls).value(),
                        alone.id(name));
}

TEST(Admission, ACapMayNotBindAnotherFamilysTenant) {
  const Subnet subnet = testing::dumbbell(3, 4, true);
  const std::string pinned = "gold: {sl: 1, members: [l01, r01]}, ";
  const auto add = [&](const std::string& keys) {
    return change(subnet, pinned, pinned + "x: {" + keys + "}", "x");
  };
  for (const std::string cap : {"max: 5 Gb/s", "max_per_port: 5 Gb/s"}) {
    for (const std::string members : {", members: l01", ", members: [l01, r02]"}) {
      EXPECT_THAT(error_of(add(cap + members + ", sl: 1")).value_or(Error()).what,
                  HasSubstr("would bind gold"));
      EXPECT_TRUE(add(cap + members));
    }
    EXPECT_TRUE(add(cap + ", sl: 1, members: [l02, r02]"));
  }
  const testing::Planned both(
      subnet, "{gold: {min: 50%, sl: 1, members: [l01, r01]}, x: {max: 5 Gb/s, sl: 1, members: l01}}");
  EXPECT_EQ(guarantee_held(both, both.id("gold")), false);
  EXPECT_THAT(both.plan.tenants[both.id("gold")].notes.at(0), HasSubstr("the cap of x binds it too"));
}

TEST(Admission, AnOverbookedLinkBarsOnlyWhatBooksMoreOnIt) {
  const Subnet subnet = testing::dumbbell(5, 4, true);
  const auto with = [](const std::string& b) { return "a: {min: 60%, members: [l01, r01]}, b: {" + b + "}"; };
  const std::string now = with("min: 60%, members: [l02, r02, r03]");
  EXPECT_TRUE(change(subnet, now, with("min: 50%, members: [l02, r02, r03]"), "b"));
  EXPECT_TRUE(change(subnet, now, with("min: 60%, members: [l02, r02]"), "b"));
  EXPECT_TRUE(change(subnet, now, now + ", c: {min: 50%, members: [l04, l05]}", "c"));
  EXPECT_FALSE(change(subnet, now, with("min: 61%, members: [l02, r02]"), "b"));
  EXPECT_FALSE(change(subnet, now, now + ", c: {min: 1%, members: [l04, r04]}", "c"));
}

TEST(ServiceLevels, AccountsUseUpNone) {
  Growing fabric(testing::dumbbell(15), "");
  std::set<Sl> given;
  for (int i = 1; i <= 15; ++i) {
    fabric.add_jobs(fmt::format("a{}", i), i, i);
    given.insert(fabric.sl(fmt::format("a{0}/job{0}", i)));
  }
  EXPECT_EQ(given.size(), 15U);
  for (int i = 1; i <= 15; ++i) {
    EXPECT_THAT(fabric.sl(fmt::format("a{}", i)),
                ::testing::AnyOf(Sl{0}, fabric.sl(fmt::format("a{0}/job{0}", i))));
  }
}

TEST(ServiceLevels, JobsShareWithinTheirAccountFirst) {
  Growing fabric(testing::dumbbell(30), "");
  fabric.add_jobs("a", 1, 13);
  fabric.add_jobs("b", 14, 20);
  for (int job = 14; job <= 20; ++job)
    EXPECT_THAT(fabric.on_sl_of(fmt::format("b/job{}", job)), Each(::testing::StartsWith("b")));
}

TEST(ServiceLevels, AGuaranteedAccountHasOneReadyForItsFirstJob) {
  Growing fabric(testing::dumbbell(30, 4, false), "physics: {min: 20%, members: []}");
  fabric.add_jobs("a", 1, 16);
  fabric.add_jobs("physics", 17, 18);
  EXPECT_THAT(fabric.on_sl_of("physics"), ::testing::ElementsAre("physics/job17", "physics/job18"));
  EXPECT_EQ(fabric.now->plan.tenants[TenantId{1}].unheld_link, no_port);
}

TEST(ServiceLevels, ATenantWhoseHostsAreDownKeepsItsOwn) {
  Growing fabric(testing::dumbbell(30), "down: {members: nosuchhost}");
  const Sl before = fabric.sl("down");
  fabric.add_jobs("a", 1, 16);
  EXPECT_EQ(fabric.sl("down"), before);
}

// As the first release stored them. The job's queue pairs are open; the account has none.
TEST(ServiceLevels, AStoredJobStaysOnAGuaranteedSlAndNoOtherFollowsIt) {
  Growing fabric(testing::dumbbell(30, 4, false), gold + "b: {tenants: {old: {members: [l02, r02]}}}",
                 {{"gold", Sl{1}}, {"b", Sl{1}}, {"b/old", Sl{1}}});
  fabric.add_jobs("b", 3, 20);
  EXPECT_THAT(fabric.on_sl_of("gold"), ::testing::ElementsAre("b/old"));
}

TEST(Admission, RefusesATenantThatOnlyAGuaranteedSlIsLeftFor) {
  for (const bool cc : {false, true}) {
    Growing fabric(testing::dumbbell(2, 4, cc), gold);
    policy::Policy policy = fabric.now->policy;
    policy.reserved_sls.set().reset(1);
    fabric.now = std::make_shared<Deployment>(deploy(fabric.now->site, policy).value());
    const Result<> added = fabric.add("job", 2);
    ASSERT_EQ(added.has_value(), cc) << "congestion control can tell the two apart";
    if (cc) continue;
    EXPECT_THAT(added.error().text(), AllOf(HasSubstr("tenant job would cost gold its guarantee on sw-l/1"),
                                            HasSubstr("share SL 1 with job"), HasSubstr("reserved_sls")));
  }
}

TEST(Admission, RefusesATenantThatTakesAGuaranteesLane) {
  Growing fabric(testing::dumbbell(4, 2, false), gold);
  EXPECT_TRUE(fabric.add("job", 2));
  const Result<> added = fabric.add("platinum", 3, 0.5);
  ASSERT_FALSE(added);
  EXPECT_THAT(added.error().text(),
              HasSubstr("cost gold its guarantee on sw-l/1, where it would share a lane"));
}

TEST(Admission, RefusesATenantThatLeavesTooFewEntriesForAGuarantee) {
  Growing fabric(testing::dumbbell(4, 4, false), "gold: {min: 95%, members: [l01, r01]}");
  const Result<> added = fabric.add("job", 2);
  ASSERT_FALSE(added);
  EXPECT_THAT(added.error().text(), HasSubstr("no table could give its lane enough"));
}

TEST(Admission, BlamesNoTenantForAGuaranteeThatWasNotHeld) {
  Growing fabric(testing::dumbbell(4, 1, false), gold + "physics: {min: 20%, members: []}");
  EXPECT_TRUE(fabric.add("job", 2));
  EXPECT_TRUE(fabric.add("physics/job", 3));
}

TEST(Admission, ANewPolicyMayCostItsOwnTenantsAGuaranteeButNoAddedOne) {
  Growing fabric(testing::dumbbell(4, 4, false), gold + "other: {members: [l02, r02]}");
  ASSERT_TRUE(fabric.add("job", 3, 0.2));
  const auto with_other_on_sl_of = [&](const std::string& tenant) {
    policy::Policy policy = fabric.now->policy;
    policy.tenants[TenantId{2}].sl = fabric.sl(tenant);
    return admit_replacement(*fabric.now, deploy(fabric.now->site, policy, {}, fabric.now->plan.sls).value());
  };
  EXPECT_TRUE(with_other_on_sl_of("gold"));
  ASSERT_FALSE(with_other_on_sl_of("job"));
  EXPECT_THAT(with_other_on_sl_of("job").error().text(),
              HasSubstr("this policy would cost job its guarantee"));
}

}  // namespace
}  // namespace ibshare::plan
