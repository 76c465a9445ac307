#include "policy/reader.hpp"

#include "tests/support/fabrics.hpp"
#include "tests/support/results.hpp"

namespace ibshare::policy {
namespace {

using ::testing::HasSubstr;

std::string refusal_of_tenant(const std::string& keys) {
  return testing::refusal(parse_policy(
      "version: 1\nreserved_sls: 8\ntenants:\n  a:\n    members: x\n    " + keys + "\n", "p.yaml"));
}

TEST(PolicyReader, ReadsEveryKey) {
  const Policy policy = read_policy(testing::source_path("tests/fuzz/seeds/policy/full.yaml")).value();
  ASSERT_EQ(policy.tenants.size(), 5);
  EXPECT_EQ(policy.reserved_sls, 0x300);
  EXPECT_EQ(policy.tenants[default_tenant].weight, 0.5);
  const Tenant& training = policy.tenants[TenantId{1}];
  EXPECT_EQ(std::tuple(training.name, training.line, training.weight, training.members.size()),
            std::tuple("training", 4, 4, 4U));
  EXPECT_EQ(std::tuple(training.min_share, training.min_gbps, training.min_per_port, training.max_per_port),
            std::tuple(0.3, 0, 5, 80));
  EXPECT_EQ(training.max_wait, Duration(2000));
  const Tenant& merged = policy.tenants[TenantId{2}];
  EXPECT_EQ(std::tuple(merged.weight, merged.min_share, merged.min_gbps, merged.sl),
            std::tuple(4, 0, 10, Sl{3}));
  const Tenant& job = policy.tenants[TenantId{4}];
  EXPECT_EQ(std::tuple(job.name, job.parent, job.members[1].text, job.members[1].line),
            std::tuple("account/job1", TenantId{3}, "pkey:0x0b", 19));
}

TEST(PolicyReader, ReadsOtherOrdinarySpellings) {
  const Policy policy =
      parse_policy(
          "\xef\xbb\xbfVersion:\u00a0\"1\"\r\nTENANTS:\r\n  a: {Members: x, Weight: 010, min: "
          "30 %, min-per-port: 20Gbps}\r\n  Default:\r\n",
          "f")
          .value();
  ASSERT_EQ(policy.tenants.size(), 2);
  const Tenant& tenant = policy.tenants[TenantId{1}];
  EXPECT_EQ(std::tuple(tenant.members.at(0).text, tenant.weight, tenant.min_share, tenant.min_per_port),
            std::tuple("x", 10, 0.3, 20));
}

TEST(PolicyReader, SaysWhereWhatAndWhatToDo) {
  EXPECT_EQ(refusal_of_tenant("min: 30"),
            "p.yaml:6: min: '30' has no unit; write 30% for a share of each link, or 30 Gb/s for a rate");
  EXPECT_EQ(refusal_of_tenant("wieght: 2"), "p.yaml:6: unknown key 'wieght'; did you mean 'weight'?");
  using Case = std::pair<const char*, const char*>;
  for (const auto& [keys, cause] :
       {Case("members: y", ":6: duplicate key"),
        Case("weight: 0", ":6: weight: 0 is not positive"),
        Case("weight:", ":6: weight: the value is missing"),
        Case("weight: .inf", "not a number"),
        Case("min: 120%", "more than the whole"),
        Case("min: 20 GB/s", "reads as bytes"),
        Case("sl: 16", "from 0 to 15"),
        Case("sl: 8", "reserved_sls"),
        Case("max: 0 Gb/s", "silence"),
        Case("max: 20%", "write a rate"),
        Case("max: 20", "no unit"),
        Case("max: 1 Gb/s\n    min: 2 Gb/s", "below min,"),
        Case("max: 1 Gb/s\n    min_per_port: 2 Gb/s", "below min_per_port"),
        Case("max_per_port: 0 Gb/s", "silence"),
        Case("max_wait: 5", "no unit"),
        Case("max_per_port: 1 Gb/s\n    min_per_port: 2 Gb/s", "below min_per_port"),
        Case("tenants: {b: {members: \"0x12g\"}}", "not a GUID"),
        Case("tenants: {b: {members: \"pkey:0x10000\"}}", "out of range"),
        Case("tenants: {b/c: {members: x}}", "cannot be a tenant's name"),
        Case("tenants: {b: {weight: 2}}", "has no members")}) {
    EXPECT_THAT(refusal_of_tenant(keys), HasSubstr(cause)) << keys;
  }
}

TEST(PolicyReader, RefusesAFileThatWouldDropEveryTenantByAccident) {
  for (const char* text : {"", "version: 1\n", "version: 1\ntenants:\n"}) {
    EXPECT_FALSE(parse_policy(text, "f")) << text;
  }
  EXPECT_EQ(parse_policy("tenants: {}", "f")->tenants.size(), 1);
  EXPECT_THAT(testing::refusal(parse_policy("version: 2\nnew_key: 1", "f")), HasSubstr("version 1 only"));
  EXPECT_THAT(testing::refusal(parse_policy("tenants: {default: {members: x}}", "f")),
              HasSubstr("in no other"));
}

TEST(PolicyReader, PromisesNestedTenantsNoMoreThanTheirParentHas) {
  const std::string children = "\n    tenants: {b: {min: 10%, members: x}, c: {min: 20%, members: x}}";
  EXPECT_EQ(refusal_of_tenant("min: 30%" + children), "accepted");
  EXPECT_THAT(refusal_of_tenant("min: 29%" + children),
              HasSubstr("p.yaml:7: min: the tenants in a need 30%, and a itself has 29%"));
  EXPECT_THAT(refusal_of_tenant("tenants: {b: {min_per_port: 1 Gb/s, members: x}}"),
              HasSubstr("give a 'min_per_port: 1 Gb/s'"));
  EXPECT_THAT(refusal_of_tenant("max_per_port: 1 Gb/s\n    tenants: {b: {max_per_port: 2 Gb/s, members: x}}"),
              HasSubstr("a itself has 1 Gb/s"));
}

TEST(PolicyReader, HoldsItsLimits) {
  std::string nested = "{members: x}";
  for (int depth = 0; depth < max_tenant_depth; ++depth) nested.insert(0, "{tenants: {n: ").append("}}");
  EXPECT_TRUE(parse_policy(nested, "f"));
  EXPECT_THAT(testing::refusal(parse_policy("tenants: {n: " + nested + "}", "f")), HasSubstr("limit of 8"));
  EXPECT_THAT(refusal_of_tenant("tenants: {b: {members: [&m \"n[1-1000000]\", *m, *m, *m]}}"),
              HasSubstr("limit of 4000000 names"));
  EXPECT_THAT(refusal_of_tenant("tenants: {b: {members: \"*[1-30000]\"}}"),
              HasSubstr("20000 with wildcards"));
}

}  // namespace
}  // namespace ibshare::policy
