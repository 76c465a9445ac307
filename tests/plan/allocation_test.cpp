#include "plan/allocation.hpp"

#include <glpk.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <memory>

namespace ibshare::plan {
namespace {

// Tenants with one sender each, whose guarantee is the same rate on every link.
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

// Variables 1..n are the rates and n+1 the level. Open senders get at least level * weight.
class Program {
 public:
  Program(const Network& network, const std::vector<std::optional<Gbps>>& fixed)
      : lp_(glp_create_prob(), glp_delete_prob), level_(static_cast<int>(network.senders.size()) + 1) {
    glp_set_obj_dir(lp_.get(), GLP_MAX);
    glp_add_cols(lp_.get(), level_);
    glp_set_col_bnds(lp_.get(), level_, GLP_LO, 0, 0);
    std::vector<std::vector<std::pair<int, double>>> by_link(network.links.size());
    for (std::size_t i = 0; i < fixed.size(); ++i) {
      const Sender& sender = network.senders[i];
      const policy::Tenant& tenant = network.policy.tenants[sender.tenant];
      const int column = static_cast<int>(i) + 1;
      const Gbps least = fixed[i] ? *fixed[i] * (1 - 1e-9) : std::min(tenant.min_gbps, sender.demand);
      glp_set_col_bnds(lp_.get(), column, GLP_LO, least, 0);
      add_row({{column, 1}}, GLP_UP, sender.demand);
      if (!fixed[i]) add_row({{column, 1}, {level_, -tenant.weight}}, GLP_LO, 0);
      for (const Sender::Use& use : sender.uses) by_link[use.link].emplace_back(column, 1);
    }
    for (std::size_t link = 0; link < by_link.size(); ++link)
      add_row(by_link[link], GLP_UP, network.links[link].capacity);
  }

  void raise_level() {
    glp_set_col_bnds(lp_.get(), level_, GLP_LO, level = maximise(level_) * (1 - 1e-9), 0);
  }

  double maximise(int column) {
    for (int i = 1; i <= level_; ++i) glp_set_obj_coef(lp_.get(), i, i == column ? 1 : 0);
    glp_term_out(GLP_OFF);
    glp_simplex(lp_.get(), nullptr);
    RC_ASSERT(glp_get_status(lp_.get()) == GLP_OPT);
    return glp_get_obj_val(lp_.get());
  }

  double level = 0;

 private:
  void add_row(const std::vector<std::pair<int, double>>& terms, int type, double bound) {
    std::vector<int> columns{0};
    std::vector<double> values{0};
    for (const auto& [column, value] : terms) {
      columns.push_back(column);
      values.push_back(value);
    }
    const int row = glp_add_rows(lp_.get(), 1);
    glp_set_mat_row(lp_.get(), row, static_cast<int>(terms.size()), columns.data(), values.data());
    glp_set_row_bnds(lp_.get(), row, type, bound, bound);
  }

  std::unique_ptr<glp_prob, void (*)(glp_prob*)> lp_;
  int level_;
};

// Lexicographic max-min: raise the level as far as it goes, fix whoever can then get no more, and repeat.
std::vector<std::optional<Gbps>> solve_by_linear_programs(const Network& network) {
  std::vector<std::optional<Gbps>> fixed(network.senders.size());
  while (std::ranges::count(fixed, std::optional<Gbps>()) > 0) {
    Program program(network, fixed);
    program.raise_level();
    for (std::size_t i = 0; i < fixed.size(); ++i) {
      if (fixed[i]) continue;
      const policy::Tenant& tenant = network.policy.tenants[network.senders[i].tenant];
      const Gbps most = program.maximise(static_cast<int>(i) + 1);
      if (most < std::max(tenant.min_gbps, program.level * tenant.weight) + 1e-5) fixed[i] = most - 1e-6;
    }
  }
  return fixed;
}

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

void fill_at_random(Network& network, int senders_a_tenant) {
  const int links = pick(1, 6);
  for (int i = 0; i < links; ++i) network.add_link(pick(32, 400));
  const int tenants = pick(1, 10);
  for (int i = 0; i < tenants; ++i) {
    const TenantId tenant = network.add_tenant(pick(1, 16), pick(0, 2) == 0 ? pick(1, 30 / tenants) : 0);
    for (int n = pick(1, senders_a_tenant); n > 0; --n) {
      Sender& sender = network.senders.emplace_back(Sender{tenant, pick(0, 2) == 0 ? pick(1, 50) : 400.0});
      for (std::size_t link = 0; link < network.links.size(); ++link) {
        if (pick(0, 1) == 0) sender.uses.push_back({link});
      }
    }
  }
}

TEST(Allocation, EqualsTheLinearProgram) {
  EXPECT_TRUE(rc::check([] {
    Network network;
    fill_at_random(network, 1);
    const std::vector<Gbps> rates = network.rates();
    const auto expected = solve_by_linear_programs(network);
    for (std::size_t i = 0; i < rates.size(); ++i) RC_ASSERT(std::abs(rates[i] - *expected[i]) < 1e-2);
  }));
}

TEST(Allocation, OverfillsNoLinkAndWastesNone) {
  EXPECT_TRUE(rc::check([] {
    Network network;
    fill_at_random(network, 5);
    const std::vector<Grant> grants = allocate(network.policy, network.links, network.senders);
    std::vector<Gbps> load(network.links.size());
    for (std::size_t i = 0; i < grants.size(); ++i) {
      for (const Sender::Use& use : network.senders[i].uses) load[use.link] += grants[i].rate;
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
