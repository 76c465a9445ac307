// The planner on fat trees. The argument is the number of hosts. Each case times what a change costs the
// planner: copying the policy, matching members, planning, admission, and freeing the plan.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "plan/deployment.hpp"
#include "tests/benchmarks/large_trees.hpp"
#include "tests/support/plan_changes.hpp"

namespace ibshare {
namespace {

Deployment deployed(std::int64_t hosts, policy::Policy policy) {
  return plan::deploy(std::make_shared<const Subnet>(tree_of(hosts)), std::move(policy)).value();
}

Deployment scattered_on(std::int64_t hosts) {
  return deployed(hosts, scattered_tenants(tree_of(hosts).fabric));
}

Deployment changed_to(const Deployment& before, const policy::Policy& policy) {
  return plan::deploy(before.site, policy, {}, before.plan.sls, &before).value();
}

// As far apart as the tree allows, which crosses the most links.
policy::Policy with_job_of_16_hosts(const Deployment& before) {
  const std::vector<PortId> hosts = before.subnet.fabric.host_ports();
  policy::Policy policy = before.policy;
  policy::Tenant& job = policy.tenants.emplace_back(policy::Tenant{.name = "job", .weight = 20});
  for (std::size_t i = 0; i < 16; ++i) {
    const PortId host = hosts[i * (hosts.size() / 16) + i];
    job.members.push_back({std::string(before.subnet.fabric.node_of(host).host_name())});
  }
  return policy;
}

void count_changes(benchmark::State& state, const Deployment& with, const Deployment& without,
                   TenantId tenant) {
  const std::vector<PortId> changed = testing::changed_ports(with.plan.settings, without.plan.settings);
  state.counters["changed_ports"] = changed.size();
  state.counters["changed_off_routes"] =
      testing::off_routes(changed, with.subnet, with.members.ports[tenant]).size();
}

// A claim is one tenant on one link: the size of the plan.
void plan_and_admit(benchmark::State& state) {
  const Deployment first = scattered_on(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    if (!plan::admit(plan::deploy(first.site, first.policy).value())) state.SkipWithError("refused");
  }
  for (const auto& link : first.plan.links) state.counters["claims"].value += link ? link->claims.size() : 0;
}
BENCHMARK(plan_and_admit)->Arg(648)->Arg(3456)->Arg(11664)->Unit(benchmark::kMillisecond);

void add_tenant(benchmark::State& state) {
  const Deployment before = scattered_on(state.range(0));
  const policy::Policy policy = with_job_of_16_hosts(before);
  for ([[maybe_unused]] auto iteration : state) {
    if (!plan::admit_addition(before, changed_to(before, policy))) state.SkipWithError("refused");
  }
  count_changes(state, changed_to(before, policy), before,
                static_cast<TenantId>(before.policy.tenants.size()));
}
BENCHMARK(add_tenant)->Arg(648)->Arg(3456)->Arg(11664)->Unit(benchmark::kMillisecond);

// The worst case: the first, so that every other tenant gets a new id.
void remove_tenant(benchmark::State& state) {
  const Deployment before = scattered_on(state.range(0));
  policy::Policy policy = before.policy;
  policy.tenants.erase(policy.tenants.begin() + 1);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(changed_to(before, policy));
  count_changes(state, before, changed_to(before, policy), TenantId{1});
}
BENCHMARK(remove_tenant)->Arg(648)->Arg(3456)->Arg(11664)->Unit(benchmark::kMillisecond);

// New weights for two tenants that are both on every host.
void plan_again(benchmark::State& state) {
  const char* text = "{version: 1, tenants: {a: {weight: 3, members: ['*']}, b: {members: ['*']}}}";
  policy::Policy policy = policy::parse_policy(text, "benchmark").value();
  const Deployment before = deployed(state.range(0), policy);
  policy.tenants[TenantId{1}].weight = 5;
  for ([[maybe_unused]] auto iteration : state) {
    if (!plan::admit(changed_to(before, policy))) state.SkipWithError("refused");
  }
}
BENCHMARK(plan_again)->Arg(648)->Arg(3456)->Arg(11664)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ibshare
