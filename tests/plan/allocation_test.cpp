#include "plan/allocation.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "tests/support/ideal_rates.hpp"

namespace ibshare::plan {
namespace {

// Tenants whose guarantee is the same rate on every link.
struct Network {
  policy::Policy policy;
  std::vector<SharedLink> links;
  std::vector<Sender> senders;

  TenantId add_tenant(double weight, Gbps guarantee = 0, std::optional<TenantId> parent = {}) {
    policy.tenants.push_back({.parent = parent, .weight = weight, .min_gbps = guarantee});
    return static_cast<TenantId>(policy.tenants.size() - 1);
  }
  void add_link(Gbps capacity) {
    links.push_back({capacity, [this](TenantId tenant) { return policy.tenants[tenant].min_gbps; }});
  }
  [[nodiscard]] std::vector<Gbps> rates() const {
    std::vector<Gbps> out;
    for (const Grant& grant : allocate(policy, links, senders)) out.push_back(grant.rate);
    return out;
  }
};

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

void add_senders(Network& network, TenantId tenant, int count) {
  for (; count > 0; --count) {
    Sender& sender = network.senders.emplace_back(Sender{tenant, pick(0, 2) == 0 ? pick(1, 50) : 400.0});
    for (std::size_t link = 0; link < network.links.size(); ++link) {
      if (pick(0, 1) == 0) sender.uses.push_back({link, pick(0, 1) == 0 ? 1 : pick(1, 20) / 20.0});
    }
  }
}

// Their guarantees add up to `promised` at most.
void add_tenants(Network& network, int most_senders, int levels, Gbps promised,
                 std::optional<TenantId> parent) {
  const int tenants = pick(1, parent || levels > 1 ? 4 : 10);
  for (int i = 0; i < tenants; ++i) {
    const Gbps guarantee = pick(0, 2) == 0 ? promised * pick(1, 10) / 10 / tenants : 0;
    const TenantId tenant = network.add_tenant(pick(1, 16), guarantee, parent);
    const bool nests = levels > 1 && pick(0, 1) == 0;
    add_senders(network, tenant, pick(nests ? 0 : 1, most_senders));
    if (nests) add_tenants(network, most_senders, levels - 1, guarantee, tenant);
  }
}

void fill_at_random(Network& network, int most_senders, int levels) {
  for (int links = pick(1, 6); links > 0; --links) network.add_link(pick(32, 400));
  add_tenants(network, most_senders, levels, 30, std::nullopt);
}

// With one sender a tenant and whole links, one level orders everyone, so one program covers all links.
TEST(Allocation, EqualsTheLinearProgram) {
  EXPECT_TRUE(rc::check([] {
    Network network;
    fill_at_random(network, 1, 1);
    std::vector<testing::Contender> contenders;
    for (Sender& sender : network.senders) {
      for (Sender::Use& use : sender.uses) use.fraction = 1;
      const policy::Tenant& tenant = network.policy.tenants[sender.tenant];
      contenders.push_back({tenant.weight, tenant.min_gbps, sender.demand, sender.uses});
    }
    std::vector<Gbps> capacities;
    capacities.reserve(network.links.size());
    for (const SharedLink& link : network.links) capacities.push_back(link.capacity);
    const std::vector<Gbps> expected = testing::max_min_rates(contenders, capacities);
    const std::vector<Gbps> rates = network.rates();
    const auto by_link = testing::ideal_rates(network.policy, network.links, network.senders);
    for (std::size_t i = 0; i < rates.size(); ++i) {
      RC_ASSERT(std::abs(rates[i] - expected[i]) < 1e-2);
      RC_ASSERT(std::abs(by_link[i].rate - expected[i]) < 1e-2);
    }
  }));
}

TEST(Allocation, EqualsTheLinearProgramsForNestedTenantsWithSeveralSenders) {
  EXPECT_TRUE(rc::check([] {
    Network network;
    fill_at_random(network, 4, 3);
    const std::vector<Gbps> rates = network.rates();
    const auto expected = testing::ideal_rates(network.policy, network.links, network.senders);
    for (std::size_t i = 0; i < rates.size(); ++i) RC_ASSERT(std::abs(rates[i] - expected[i].rate) < 1e-2);
  }));
}

// Of 90, the account has 60 beside a tenant of half its weight. Its guaranteed job has 45, in equal rates for
// a sender that puts all its traffic on the link and one that puts half.
TEST(Allocation, TheLinearProgramsGiveAWorkedExample) {
  Network network;
  network.add_link(90);
  const TenantId account = network.add_tenant(2, 50);
  const TenantId job = network.add_tenant(1, 45, account);
  network.senders = {
      {network.add_tenant(1), 100, {{0}}}, {job, 100, {{0}}}, {job, 100, {{0, 0.5}}}, {account, 100, {{0}}}};
  const auto ideal = testing::ideal_rates(network.policy, network.links, network.senders);
  const std::vector<Gbps> expected{30, 30, 30, 15};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(ideal[i].rate, expected[i], 1e-4);
    EXPECT_EQ(ideal[i].bottleneck, 0U);
  }
}

TEST(Allocation, OverfillsNoLinkAndWastesNone) {
  EXPECT_TRUE(rc::check([] {
    Network network;
    fill_at_random(network, 5, 2);
    const std::vector<Grant> grants = allocate(network.policy, network.links, network.senders);
    std::vector<Gbps> load(network.links.size());
    for (std::size_t i = 0; i < grants.size(); ++i) {
      for (const Sender::Use& use : network.senders[i].uses) load[use.link] += use.fraction * grants[i].rate;
    }
    for (std::size_t link = 0; link < load.size(); ++link)
      RC_ASSERT(load[link] < network.links[link].capacity + 0.01);
    for (std::size_t i = 0; i < grants.size(); ++i) {
      const auto link = grants[i].bottleneck;
      const bool has_reason = link ? load[*link] > network.links[*link].capacity - 0.01
                                   : grants[i].rate == network.senders[i].demand;
      RC_ASSERT(has_reason);
    }
  }));
}

TEST(Allocation, MoreSendersBuyNothing) {
  Network network;
  network.add_link(90);
  network.senders.push_back({network.add_tenant(2), 100, {{0}}});
  network.senders.insert(network.senders.end(), 3, {network.add_tenant(1), 100, {{0}}});
  EXPECT_EQ(network.rates(), (std::vector<Gbps>{60, 10, 10, 10}));
}

TEST(Allocation, NestedTenantsDivideOnlyTheirParentsShare) {
  Network network;
  network.add_link(100);
  network.senders.push_back({network.add_tenant(1), 100, {{0}}});
  const TenantId account = network.add_tenant(1);
  network.senders.push_back({network.add_tenant(4, 0, account), 100, {{0}}});
  network.senders.push_back({network.add_tenant(1, 0, account), 100, {{0}}});
  EXPECT_EQ(network.rates(), (std::vector<Gbps>{50, 40, 10}));
}

TEST(Allocation, ALightSenderIsOfferedWhatItWouldGet) {
  Network network;
  network.add_link(100);
  network.senders.push_back({network.add_tenant(1, 40), 10, {{0}}});
  network.senders.push_back({network.add_tenant(9), 100, {{0}}});
  const std::vector<Grant> grants = allocate(network.policy, network.links, network.senders);
  EXPECT_DOUBLE_EQ(grants[1].rate, 90);
  EXPECT_DOUBLE_EQ(grants[0].offers[0] / (grants[0].offers[0] + grants[1].offers[0]), 0.4);
}

}  // namespace
}  // namespace ibshare::plan
