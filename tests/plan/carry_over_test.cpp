// A plan made from the one before: equal to one from scratch, and different only where it must be.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>

#include "routing/fat_tree.hpp"
#include "tests/support/plan_changes.hpp"
#include "tests/support/policies.hpp"

namespace ibshare::plan {
namespace {

int draw(std::size_t below) { return *rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(below))); }

Subnet small_tree(int radix, PortCapabilities offered) {
  Subnet subnet{routing::fat_tree({.levels = 3, .radix = radix}).value()};
  subnet.routes = balanced_shortest_paths(subnet.fabric);
  subnet.survey.capabilities.assign(subnet.fabric.ports().size(), offered);
  return subnet;
}

std::shared_ptr<const Subnet> random_subnet() {
  const auto offer = [] {
    return PortCapabilities{
        static_cast<std::uint8_t>(1 << draw(3)), 8, 8, true, draw(2) == 0, 128, draw(4) > 0};
  };
  Subnet subnet = small_tree(4, offer());
  for (int odd = draw(4); odd > 0; --odd)
    subnet.survey.capabilities.at(draw(subnet.fabric.ports().size())) = offer();
  subnet.survey.adaptive = draw(3) == 0;
  return std::make_shared<const Subnet>(std::move(subnet));
}

void draw_members(policy::Tenant& tenant, const Fabric& fabric) {
  const std::vector<PortId> hosts = fabric.host_ports();
  tenant.members.clear();
  for (int count = draw(5); count > 0; --count) {
    const std::string name(fabric.node_of(hosts[draw(hosts.size())]).host_name());
    tenant.members.push_back({draw(20) == 0 ? "down" : name, draw(3)});
  }
}

void draw_a_term(policy::Tenant& tenant) {
  const int value = draw(4);
  switch (draw(8)) {
    case 0:
      tenant.min_share = 0.15 * value;
      break;
    case 1:
      tenant.min_gbps = 10 * value;
      break;
    case 2:
      tenant.min_per_port = 5 * value;
      break;
    case 3:
      tenant.max_per_port = 10 + 10 * value;
      break;
    case 4:
      tenant.max_wait = std::chrono::microseconds(2 + value);
      break;
    case 5:
      tenant.sl = static_cast<Sl>(value);
      break;
    default:
      tenant.weight = 1 + 3 * value;
  }
}

// With those nested in it.
void remove_tenant(policy::Policy& policy, TenantId gone) {
  ByTenant<policy::Tenant> left;
  ByTenant<std::optional<TenantId>> ids(policy.tenants.size());
  for (const TenantId id : policy.tenants.ids()) {
    policy::Tenant tenant = policy.tenants[id];
    if (id == gone || (tenant.parent && !ids[*tenant.parent])) continue;
    if (tenant.parent) tenant.parent = ids[*tenant.parent];
    ids[id] = static_cast<TenantId>(left.size());
    left.push_back(tenant);
  }
  policy.tenants = left;
}

// Moves a tenant past the next, unless that is its child.
void swap_tenants(policy::Policy& policy, TenantId first) {
  const TenantId second{raw(first) + 1};
  if (raw(second) == policy.tenants.size() || policy.tenants[second].parent == first) return;
  std::swap(policy.tenants[first], policy.tenants[second]);
  for (policy::Tenant& tenant : policy.tenants) {
    if (tenant.parent == first || tenant.parent == second)
      tenant.parent = tenant.parent == first ? second : first;
  }
}

void change_at_random(policy::Policy& policy, const Fabric& fabric, int& serial) {
  const auto id = static_cast<TenantId>(draw(policy.tenants.size()));
  const int kind = draw(10);
  if (kind == 0) return draw_a_term(policy.tenants[id]);
  if (id != policy::default_tenant) {
    if (kind == 1) return remove_tenant(policy, id);
    if (kind == 2) return draw_members(policy.tenants[id], fabric);
    if (kind == 3) return swap_tenants(policy, id);
  }
  policy::Tenant tenant{.name = fmt::format("t{}", ++serial)};
  if (id != policy::default_tenant && draw(2) == 0) {
    tenant.parent = id;
    tenant.name = policy.tenants[id].name + "/" + tenant.name;
  }
  draw_members(tenant, fabric);
  if (draw(2) == 0) draw_a_term(tenant);
  if (draw(5) == 0) {
    draw_members(tenant, fabric);
    tenant.serves = std::exchange(tenant.members, {});
    tenant.serves.push_back(
        {"tenant:" + policy.tenants[static_cast<TenantId>(draw(policy.tenants.size()))].name});
    draw_members(tenant, fabric);
  }
  policy.tenants.push_back(tenant);
  if (draw(4) == 0 && policy.tenants.size() > 2)
    swap_tenants(policy, static_cast<TenantId>(policy.tenants.size() - 2));
}

template <class T>
bool same_value(const std::shared_ptr<const T>& a, const std::shared_ptr<const T>& b) {
  return a == b || (a && b && *a == *b);
}

bool same_link(const std::shared_ptr<const LinkPlan>& a, const std::shared_ptr<const LinkPlan>& b) {
  const auto claim = [](const Claim& c) {
    return std::tie(c.tenant, c.guarantee, c.asked, c.programmed, c.assured, c.vl, c.own_lane, c.sends);
  };
  const auto lane = [](const tables::LaneWish& w) {
    return std::tie(w.vl, w.share, w.floor, w.max_wait_bytes);
  };
  if (!a || !b) return a == b;
  return std::ranges::equal(a->claims, b->claims, {}, claim, claim) &&
         std::ranges::equal(a->lanes, b->lanes, {}, lane, lane) && same_value(a->tables, b->tables) &&
         a->promised == b->promised && a->cc_divides == b->cc_divides;
}

void assert_equal(const Deployment& a, const Deployment& b) {
  const auto verdict = [](const TenantPlan& t) {
    return std::tie(t.sl, t.resting_timer, t.cap, t.tightest_link, t.share_asked, t.share_programmed,
                    t.headroom_share, t.headroom_gbps, t.enforcement, t.weakest_link, t.unheld_link,
                    t.exposed_link, t.laneless_link, t.reason, t.notes);
  };
  const auto excess = [](const Overbooking& link) { return std::tie(link.port, link.promised); };
  RC_ASSERT(std::ranges::equal(a.members.ports, b.members.ports));
  RC_ASSERT(std::ranges::equal(a.members.warnings, b.members.warnings, {}, &Error::text, &Error::text));
  RC_ASSERT(std::ranges::equal(a.plan.sls, b.plan.sls));
  RC_ASSERT(std::ranges::equal(a.plan.links, b.plan.links, same_link));
  RC_ASSERT(std::ranges::equal(a.plan.tenants, b.plan.tenants, {}, verdict, verdict));
  RC_ASSERT(std::ranges::equal(a.plan.overbooked, b.plan.overbooked, {}, excess, excess));
  RC_ASSERT(std::ranges::equal(a.plan.settings.lanes, b.plan.settings.lanes, same_value<LaneTables>));
  RC_ASSERT(std::ranges::equal(a.plan.settings.adapters, b.plan.settings.adapters, same_value<AdapterCc>));
  RC_ASSERT(std::ranges::equal(a.plan.settings.switches, b.plan.settings.switches, same_value<SwitchCc>));
}

void assert_pointers_kept(const Settings& before, const Plan& after) {
  const auto kept = [](const auto& a, const auto& b) { return a == b || !same_value(a, b); };
  const auto of_link = [](const auto& link) { return link ? link->tables : nullptr; };
  RC_ASSERT(std::ranges::equal(before.lanes, after.settings.lanes, kept));
  RC_ASSERT(std::ranges::equal(before.adapters, after.settings.adapters, kept));
  RC_ASSERT(std::ranges::equal(before.switches, after.settings.switches, kept));
  RC_ASSERT(std::ranges::equal(after.links, after.settings.lanes, {}, of_link));
}

TEST(CarryOver, EqualsAPlanFromScratchAfterAnyChanges) {
  EXPECT_TRUE(rc::check([] {
    std::shared_ptr<const Subnet> subnet = random_subnet();
    policy::Policy policy;
    policy.reserved_sls = draw(2) == 0 ? 0 : 0xffc0;
    auto now = std::make_shared<Deployment>(deploy(subnet, policy).value());
    for (int step = 0, serial = 0; step < 25; ++step) {
      for (int changes = 1 + draw(4) / 3; changes > 0; --changes)
        change_at_random(policy, subnet->fabric, serial);
      policy.tenants[policy::default_tenant].sl.reset();
      if (draw(20) == 0) subnet = random_subnet();
      if (draw(20) == 0) policy.file += "x";
      auto next = std::make_shared<Deployment>(deploy(subnet, policy, {}, now->plan.sls, now.get()).value());
      assert_equal(*next, deploy(subnet, policy, {}, now->plan.sls).value());
      assert_pointers_kept(now->plan.settings, next->plan);
      now = next;
    }
  }));
}

// The job is far heavier than the rest, takes half of the default tenant's ports, and doubles its account's.
TEST(CarryOver, AJobChangesNoPortOffItsRoutes) {
  const std::string others =
      R"(gold: {min: 30%, members: "node[001-004],node050"}, silver: {min: 10%, members: "node[003-012]"},
      bronze: {members: "node[013-040]"}, account: {tenants: {first: {members: "node[041-042]"})";
  for (const bool nested : {false, true}) {
    for (const bool cc : {false, true}) {
      const testing::Planned before(small_tree(6, {4, 8, 8, true, cc, 128, true}), "{" + others + "}}}");
      ASSERT_THAT(before.members.warnings, ::testing::IsEmpty());
      policy::Policy policy = before.policy;
      policy.tenants.push_back({.name = "job", .members = {{"node[043-048],node002"}}, .weight = 100});
      if (nested) policy.tenants.back().parent = before.id("account");
      const Deployment with = deploy(before.site, policy, {}, before.plan.sls, &before).value();
      const Deployment without = deploy(before.site, before.policy, {}, with.plan.sls, &with).value();
      for (const Deployment* other : {static_cast<const Deployment*>(&before), &without}) {
        const std::vector<PortId> changed = testing::changed_ports(with.plan.settings, other->plan.settings);
        EXPECT_GT(changed.size(), 14U);
        EXPECT_EQ(testing::off_routes(changed, with.subnet, with.members.ports.back()).size(), 0U);
        EXPECT_EQ(with.plan.settings.switches, other->plan.settings.switches);
      }
    }
  }
}

TEST(CarryOver, OnlyAJobsOwnLinksArePlannedAgain) {
  const testing::Planned before(small_tree(6, {4, 8, 8, true, true, 128, true}), "{all: {members: '*'}}");
  policy::Policy policy = before.policy;
  policy.tenants.push_back({.name = "job", .members = {{"node[001-002]"}}});
  const Deployment after = deploy(before.site, policy, {}, before.plan.sls, &before).value();
  const auto planned_again = [&](PortId port) { return after.plan.links[port] != before.plan.links[port]; };
  EXPECT_EQ(std::ranges::count_if(after.plan.links.ids(), planned_again), 4);
  EXPECT_EQ(after.members.listed[TenantId{1}], before.members.listed[TenantId{1}]);
  EXPECT_EQ(after.plan.tenants[TenantId{1}].footprint, before.plan.tenants[TenantId{1}].footprint);
}

}  // namespace
}  // namespace ibshare::plan
