// What the views say of shared ports, against the lab's truth. IBSHARE_SEEDS=FIRST-LAST chooses the seeds.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "insight/diagnosis.hpp"
#include "insight/explanation.hpp"
#include "insight/metrics.hpp"
#include "insight/page.hpp"
#include "tests/lab/scenarios.hpp"

namespace ibshare::insight {
namespace {

using ::testing::HasSubstr;

// Two jobs and up to three servers on four leaves. The clients are served, or are members of both tenants.
std::string draw_shared_ports(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned count) { return static_cast<unsigned>(random() % count); };
  const auto pick = [&](const std::vector<std::string>& all) { return all[below(all.size())]; };
  const auto flag = [&] { return below(2) == 1; };
  std::vector<std::string> servers(1 + below(3));
  for (std::size_t i = 0; i < servers.size(); ++i) servers[i] = pick({"c", "d"}) + std::to_string(11 + i);
  const bool members = below(4) == 0;
  const bool cc = flag();
  const bool adaptive = flag();
  std::string text = fmt::format(R"(
topology: two-spines.topo
hardware: {{lanes: {}, cc: {}, adaptive_routing: {}, per_sl_counters: {}}}
period: 10ms
duration: 80ms
seed: {}
policy:
  version: 1
  tenants:
    storage: {{min: 30%, members: [{}{} "a0[1-6]", "b0[1-6]"]}}
    one: {{weight: 2, members: ["a0[1-3]", "b0[1-3]"]}}
    two: {{members: ["a0[4-6]", "b0[4-6]"]}}
flows:
)",
                                 2 + 2 * below(2), cc, adaptive, seed % 2 == 1, seed,
                                 fmt::join(servers, ", "), members ? "," : "], serves: [");
  const auto add = [&](const char* tenant, const std::string& from, const std::string& to) {
    text += fmt::format("  - {{tenant: {}, from: {}, to: {}{}}}\n", tenant, from, to,
                        pick({"", ", rate: 4 Gb/s", ", rate: 15 Gb/s"}));
  };
  const unsigned directions = 1 + below(3);
  for (unsigned count = 1 + below(3); count-- > 0;) {
    for (const unsigned direction : {1U, 2U}) {
      const std::string server = pick(servers);
      std::string client = pick({"a0", "b0"});
      client += std::to_string(1 + below(6));
      if ((directions & direction) != 0)
        add("storage", direction == 1 ? server : client, direction == 1 ? client : server);
    }
  }
  for (unsigned host = 1; host <= 6; ++host) {
    const std::array ends{fmt::format("a0{}", host), fmt::format("b0{}", host)};
    const unsigned from = below(2);
    if (below(3) > 0) add(host <= 3 ? "one" : "two", ends[from], ends[1 - from]);
  }
  return text;
}

std::optional<Gbps> exported(const Status& status, const std::string& name, const std::string& tenant) {
  for (const prometheus::MetricFamily& family : collect_metrics(&status)) {
    for (const prometheus::ClientMetric& metric : family.metric) {
      if (family.name == "ibshare_tenant_" + name && metric.label[0].value == tenant)
        return metric.gauge.value;
    }
  }
  return std::nullopt;
}

void expect_no_link_overfull(const Status& status) {
  for (const control::RootReport& root : status.roots()) {
    Gbps sum = 0;
    for (const control::TenantOnLink& tenant : root.tenants) {
      EXPECT_LE(tenant.range.most, status.capacity(root.port) + 1e-6);
      sum += tenant.range.least;
    }
    EXPECT_LE(sum, status.capacity(root.port) + 1e-6);
  }
  for (const TenantId tenant : status.deployment->policy.tenants.ids()) {
    const Explanation told = explain(status, tenant).value();
    for (const Hop& hop : told.hops) EXPECT_LE(hop.range->most, status.capacity(hop.port));
  }
}

TEST(SharedPorts, EachRateIsRightOrARangeAroundTheTruth) {
  unsigned first = 1;
  unsigned last = 8;
  if (const char* seeds = std::getenv("IBSHARE_SEEDS")) {
    std::istringstream range(seeds);
    range >> first;
    range.ignore() >> last;
  }
  std::array<int, 2> figures{};  // without per-SL counters, and with them
  std::array<int, 2> ranges{};
  for (unsigned seed = first; seed <= last; ++seed) {
    const std::string text = draw_shared_ports(seed);
    SCOPED_TRACE(fmt::format("IBSHARE_SEEDS={0}-{0}{1}", seed, text));
    const lab::Scenario scenario =
        lab::or_throw(lab::parse_scenario(text, testing::source_path("tests/scenarios/drawn.yaml")));
    std::map<std::pair<std::string, std::size_t>, control::TenantReport> shown;
    const auto observer = [&](const lab::Step& step) {
      if (step.at >= scenario.duration) return;  // that sweep outlasts the traffic
      const std::size_t period = step.at / scenario.period - 1;
      for (const TenantId id : step.status.deployment->policy.tenants.ids()) {
        const control::TenantReport tenant = shown[{step.status.name(id), period}] = step.status.measured(id);
        if (period < 6) continue;
        const auto bytes = exported(step.status, "transmit_bytes_per_second", step.status.name(id));
        EXPECT_NEAR(bytes.value_or(0) * 8e-9, tenant.gbps.value_or(0), 1e-6);
        EXPECT_EQ(bytes.has_value(), tenant.gbps.has_value());
        EXPECT_FALSE(tenant.wrong_sl || tenant.outside);
      }
      expect_no_link_overfull(step.status);
    };
    const lab::Outcome outcome = lab::or_throw(lab::run_scenario(scenario, {.observer = observer}));
    for (const auto& [key, tenant] : shown) {
      SCOPED_TRACE(fmt::format("{} in period {}", key.first, key.second));
      const auto series = std::ranges::find(outcome.series, key.first, &lab::Series::name);
      const Gbps truth = series == outcome.series.end() ? 0 : series->gbps.at(key.second);
      EXPECT_LE(tenant.range.value().least, 1.05 * truth);
      EXPECT_GE(tenant.range.value().most, 0.95 * truth);
      EXPECT_NEAR(tenant.gbps.value_or(truth), truth, 0.05 * truth);
      // A port's per-SL counters are first read once it has been seen to send.
      if (key.second >= 2 && truth > 0) ++(tenant.gbps ? figures : ranges)[seed % 2];
    }
  }
  EXPECT_EQ(ranges[1], 0);
  fmt::print("Figures and ranges: {} and {} with per-SL counters, {} and {} without\n", figures[1], ranges[1],
             figures[0], ranges[0]);
}

// The clients l01 to l04 are a job's, and r01 and r02 serve them.
void with_storage(const std::string& hardware, const std::string& flows,
                  const std::function<void(const Status&)>& look,
                  const std::string& serves = ", serves: 'l0[1-4]'") {
  const lab::Scenario scenario =
      lab::or_throw(lab::parse_scenario(fmt::format(R"(
topology: slow-dumbbell.topo
hardware: {{lanes: 4, cc: false, {}}}
period: 5ms
duration: 50ms
policy:
  version: 1
  tenants:
    storage: {{min: 40%, sl: 1, members: [r01, r02]{}}}
    job: {{weight: 4, sl: 2, members: ["l0[1-4]", "r0[3-6]"]}}
flows: [{}]
)",
                                                    hardware, serves, flows),
                                        testing::source_path("tests/scenarios/storage.yaml")));
  int looks = 0;
  const auto observer = [&](const lab::Step& step) {
    if (step.at / scenario.period == 9 && ++looks > 0) look(step.status);
  };
  lab::or_throw(lab::run_scenario(scenario, {.observer = observer}));
  EXPECT_EQ(looks, 1);
}

std::string said(const Findings& findings, const std::string& id) {
  const auto found = std::ranges::find(findings, id, &Finding::id);
  return found != findings.end() ? found->what : "";
}

constexpr TenantId storage_id{1};
constexpr TenantId job_id{2};
const std::string a_write = "{tenant: storage, from: l01, to: r01, rate: 10 Gb/s}, ";
const std::string a_read = "{tenant: storage, from: r02, to: l02, rate: 6 Gb/s}, ";

TEST(SharedPorts, WhatReceiversAndLeavesCountTellsReadsFromWrites) {
  with_storage("per_sl_counters: false", a_write + a_read + "{tenant: job, from: 'l0[1-4]', to: 'r0[3-6]'}",
               [](const Status& status) {
                 EXPECT_NEAR(status.measured(storage_id).gbps.value(), 16, 0.4);
                 EXPECT_NEAR(status.measured(job_id).gbps.value(), 22, 0.5);
                 ASSERT_EQ(status.roots().size(), 1U);
                 EXPECT_NEAR(status.roots()[0].tenants.at(0).range.figure().value(), 10, 0.4);
                 // Its ports wait, but for the job's sake.
                 EXPECT_EQ(said(diagnose(status), "guarantee-broken"), "");
                 EXPECT_EQ(said(explain(status, storage_id).value().findings, "not-a-member"), "");
                 EXPECT_THAT(said(diagnose(status), "sl-unknown"), HasSubstr("storage and job"));
                 EXPECT_EQ(exported(status, "wrong_sl", "job"), std::nullopt);
               });
}

TEST(SharedPorts, WhatCannotBeToldApartIsARange) {
  // The same counters would come of less between the servers, and more between them and a client on their
  // leaf.
  const std::string flows =
      "{tenant: storage, from: r01, to: r02, rate: 10 Gb/s}, "
      "{tenant: job, from: r03, to: r04, rate: 20 Gb/s}";
  const auto look = [](const Status& status) {
    EXPECT_EQ(status.measured(job_id).gbps, std::nullopt);
    EXPECT_NEAR(exported(status, "transmit_min_bytes_per_second", "job").value() * 8e-9, 10, 0.3);
    EXPECT_NEAR(exported(status, "transmit_max_bytes_per_second", "job").value() * 8e-9, 20, 0.3);
    EXPECT_THAT(said(diagnose(status), "rate-unknown"), HasSubstr("storage and job"));
    EXPECT_THAT(render_page(status, {}), HasSubstr(" to 20.0<"));
  };
  with_storage("per_sl_counters: false", flows, look, ", serves: 'tenant:job'");
}

TEST(SharedPorts, APortOnAWrongSlIsNamedWithoutCc) {
  for (const int sl : {0, 1}) {
    const std::string flows = a_write + fmt::format("{{tenant: job, from: l03, to: r03, sl: {}}}", sl);
    with_storage("per_sl_counters: true", flows, [&](const Status& status) {
      EXPECT_THAT(said(diagnose(status), "wrong-sl"),
                  ::testing::AllOf(HasSubstr(fmt::format("job has SL 2 but sends on SL {}", sl)),
                                   ::testing::EndsWith("from l03 mlx5_0/1")));
      EXPECT_NEAR(status.measured(storage_id).gbps.value(), 10, 0.3);
      EXPECT_NEAR(status.measured(job_id).gbps.value(), 22, 0.5);
    });
  }
}

TEST(SharedPorts, TrafficWithHostsInNoTenantLeavesNoDoubt) {
  const std::string flows = a_write +
                            "{tenant: job, from: l01, to: r03, rate: 5 Gb/s}, {name: stray, from: r08, to: "
                            "r04}, {tenant: job, from: l02, to: r09, rate: 7 Gb/s}";
  with_storage("per_sl_counters: true", flows, [](const Status& status) {
    EXPECT_NEAR(status.measured(storage_id).gbps.value(), 10, 0.3);
    EXPECT_EQ(said(diagnose(status), "wrong-sl"), "");
    EXPECT_EQ(said(diagnose(status), "rate-unknown"), "");
  });
}

TEST(SharedPorts, AGuaranteedTenantWhoseTrafficLeavesItsMembersIsNamed) {
  for (const std::string& flow : {a_write, a_read}) {
    const auto look = [](const Status& status) {
      EXPECT_THAT(said(diagnose(status), "outside-members"), HasSubstr("storage exchanges at least"));
    };
    with_storage("per_sl_counters: false", flow + "{tenant: job, from: l03, to: r03}", look, "");
  }
}

}  // namespace
}  // namespace ibshare::insight
