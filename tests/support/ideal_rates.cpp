#include "tests/support/ideal_rates.hpp"

#include <glpk.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <stdexcept>

namespace ibshare::testing {
namespace {

using Terms = std::vector<std::pair<int, double>>;  // GLPK counts rows and columns from 1

int add_row(glp_prob* program, const Terms& terms, int type, double bound) {
  std::vector<int> columns{0};
  std::vector<double> values{0};
  for (const auto& [column, value] : terms) {
    columns.push_back(column);
    values.push_back(value);
  }
  const int row = glp_add_rows(program, 1);
  glp_set_mat_row(program, row, static_cast<int>(terms.size()), columns.data(), values.data());
  glp_set_row_bnds(program, row, type, bound, bound);
  return row;
}

// One sender's traffic on one link.
struct LinkUser {
  std::size_t sender = 0;
  double fraction = 1;
  std::vector<TenantId> tenants;  // from the outermost to its own
  Gbps asked = 0;                 // as rates of the sender, not of its part on this link
  Gbps given = 0;
};

// Divides `capacity` among users whose first `depth` tenants are the same. They contend in groups: one for
// each tenant at this depth, and one of weight 1 for those that are in none. Inside that one, each contends
// alone, for equal rates.
void divide_link(const policy::Policy& policy, const plan::SharedLink& link, std::span<LinkUser* const> users,
                 std::size_t depth, Gbps capacity) {
  const bool alone = depth > users[0]->tenants.size();
  std::map<std::int64_t, std::vector<LinkUser*>> groups;
  for (LinkUser* user : users) {
    const auto tenant = depth < user->tenants.size() ? std::int64_t{raw(user->tenants[depth])} : -1;
    groups[alone ? static_cast<std::int64_t>(user->sender) : tenant].push_back(user);
  }
  std::vector<Contender> contenders;
  for (const auto& [key, group] : groups) {
    Contender& contender = contenders.emplace_back(Contender{.uses = {{0}}});
    for (const LinkUser* user : group) contender.demand += user->asked * user->fraction;
    if (alone) {
      contender.weight = group[0]->fraction;
    } else if (key >= 0) {
      contender.weight = policy.tenants[static_cast<TenantId>(key)].weight;
      contender.guarantee = link.guarantees(static_cast<TenantId>(key));
    }
  }
  const std::vector<Gbps> shares = max_min_rates(contenders, {&capacity, 1});
  auto share = shares.begin();
  for (const auto& [key, group] : groups) {
    if (alone) {
      group[0]->given = *share++ / group[0]->fraction;
    } else {
      divide_link(policy, link, group, depth + 1, *share++);
    }
  }
}

std::vector<std::vector<LinkUser>> users_by_link(const policy::Policy& policy, std::size_t links,
                                                 std::span<const plan::Sender> senders) {
  std::vector<std::vector<LinkUser>> users(links);
  for (std::size_t i = 0; i < senders.size(); ++i) {
    std::vector<TenantId> tenants{senders[i].tenant};
    while (const auto parent = policy.tenants[tenants.front()].parent)
      tenants.insert(tenants.begin(), *parent);
    for (const plan::Sender::Use& use : senders[i].uses)
      users[use.link].push_back({i, use.fraction, tenants});
  }
  return users;
}

// The rate that each link lets one sender have. A link that gave all it was asked for sets no limit.
using LinkLimits = std::map<std::size_t, Gbps>;

IdealRate tightest(const plan::Sender& sender, const LinkLimits& limits,
                   std::optional<std::size_t> but = {}) {
  IdealRate ideal{sender.demand};
  for (const auto& [link, limit] : limits) {
    if (link != but && limit < ideal.rate) ideal = {limit, link};
  }
  return ideal;
}

}  // namespace

std::vector<Gbps> max_min_rates(std::span<const Contender> contenders, std::span<const Gbps> capacities) {
  constexpr double slack = 1e-11;  // keeps a rate that was just reached feasible
  std::vector<Gbps> rates;
  std::vector<Terms> by_link(capacities.size());
  std::vector<Gbps> wanted(capacities.size());
  for (const Contender& contender : contenders) {
    rates.push_back(contender.demand);
    for (const plan::Sender::Use& use : contender.uses) {
      by_link[use.link].emplace_back(static_cast<int>(rates.size()), use.fraction);
      wanted[use.link] += contender.demand * use.fraction;
    }
  }
  if (std::ranges::equal(wanted, capacities, std::less_equal{})) return rates;

  // Columns 1 to n are the rates, and the last is the level. An open contender gets level * weight or more.
  const std::unique_ptr<glp_prob, void (*)(glp_prob*)> owner(glp_create_prob(), glp_delete_prob);
  glp_prob* program = owner.get();
  const int level = static_cast<int>(contenders.size()) + 1;
  glp_term_out(GLP_OFF);
  glp_add_cols(program, level);
  glp_set_col_bnds(program, level, GLP_LO, 0, 0);
  glp_set_obj_dir(program, GLP_MAX);
  glp_set_obj_coef(program, level, 1);
  for (std::size_t link = 0; link < by_link.size(); ++link)
    add_row(program, by_link[link], GLP_UP, capacities[link]);
  std::map<int, int> open;  // the row that ties each column to the level
  for (int column = 1; column < level; ++column) {
    const Contender& contender = contenders[column - 1];
    glp_set_col_bnds(program, column, GLP_LO, std::min(contender.guarantee, contender.demand) * (1 - slack),
                     0);
    add_row(program, {{column, 1}}, GLP_UP, contender.demand);
    open[column] = add_row(program, {{column, 1}, {level, -contender.weight}}, GLP_LO, 0);
  }
  while (!open.empty()) {
    if (glp_simplex(program, nullptr) != 0 || glp_get_status(program) != GLP_OPT)
      throw std::runtime_error("the guarantees do not fit");
    // A row with a price is tight in every best solution: that contender can get no more.
    std::map<int, int> stopped = open;
    std::erase_if(stopped,
                  [&](auto entry) { return std::abs(glp_get_row_dual(program, entry.second)) < 1e-9; });
    if (stopped.empty()) throw std::runtime_error("nothing stops the level");
    for (const auto& [column, row] : stopped)
      rates[column - 1] = std::max(0.0, glp_get_col_prim(program, column));
    for (const auto& [column, row] : stopped) {
      glp_set_col_bnds(program, column, GLP_LO, rates[column - 1] * (1 - slack), 0);
      glp_set_row_bnds(program, row, GLP_FR, 0, 0);
      open.erase(column);
    }
  }
  return rates;
}

std::vector<IdealRate> ideal_rates(const policy::Policy& policy, std::span<const plan::SharedLink> links,
                                   std::span<const plan::Sender> senders) {
  constexpr Gbps precision = 1e-5;
  constexpr int most_rounds = 2000;
  constexpr int bold_rounds = 30;  // later ones go half the way, which ends a cycle
  std::vector<std::vector<LinkUser>> users = users_by_link(policy, links.size(), senders);
  std::vector<LinkLimits> limits(senders.size());
  for (int round = 0; round < most_rounds; ++round) {
    bool moved = false;
    for (std::size_t link = 0; link < links.size(); ++link) {
      std::vector<LinkUser*> all;
      for (LinkUser& user : users[link]) {
        const Gbps asked = tightest(senders[user.sender], limits[user.sender], link).rate;
        moved |= round == 0 || std::abs(asked - user.asked) > precision;
        user.asked = round < bold_rounds ? asked : (asked + user.asked) / 2;
        all.push_back(&user);
      }
      if (!all.empty()) divide_link(policy, links[link], all, 0, links[link].capacity);
      for (const LinkUser& user : users[link]) {
        limits[user.sender].erase(link);
        if (user.given < user.asked - precision / 10) limits[user.sender][link] = user.given;
      }
    }
    if (moved) continue;
    std::vector<IdealRate> rates;
    rates.reserve(senders.size());
    for (std::size_t i = 0; i < senders.size(); ++i) rates.push_back(tightest(senders[i], limits[i]));
    return rates;
  }
  throw std::runtime_error("the ideal rates do not settle");
}

}  // namespace ibshare::testing
