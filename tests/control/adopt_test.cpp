// What the controller keeps and drops when it is given a new plan.
#include <gmock/gmock.h>

#include "control/controller.hpp"
#include "policy/reader.hpp"
#include "tables/table_search.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::control {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const std::string bronze_tenant = R"(bronze: {members: ["l[02-03]", "r[02-03]"]})";
const std::string idle_job = "job: {weight: 8, members: [l04, r04]}";
std::string gold_tenant(const std::string& keys = "weight: 4") {
  return "gold: {members: [l01, r01], " + keys + "}";
}

// With the same GUIDs and LIDs, but its nodes in the opposite order.
Subnet reversed(const Subnet& subnet) {
  const Fabric& old = subnet.fabric;
  Subnet out;
  for (const Node& node : old.nodes() | std::views::reverse)
    out.fabric.add_node(node.guid, node.type, node.port_count, node.description);
  const auto moved = [&](PortId port) {
    return out.fabric.port(*out.fabric.find_node(old.node_of(port).guid), old[port].number);
  };
  out.survey.capabilities.resize(old.ports().size());
  for (const PortId port : old.ports().ids()) {
    out.fabric.set_address(moved(port), old[port].guid, old[port].lid);
    if (old[port].linked() && port < old[port].peer)
      out.fabric.connect(moved(port), moved(old[port].peer), old[port].link);
    out.survey.capabilities[moved(port)] = subnet.offer(port);
  }
  out.routes = balanced_shortest_paths(out.fabric);
  return out;
}

// Gold sends from l01, and bronze from l02 and l03, across the trunk.
class Adopt : public ::testing::Test {
 protected:
  void start(Subnet subnet, const std::string& tenants = gold_tenant() + ", " + bronze_tenant) {
    site = std::make_shared<const Subnet>(std::move(subnet));
    controller.emplace(deploy(tenants));
  }
  void change(const std::string& tenants) { controller->adopt(deploy(tenants)); }
  void change(Subnet subnet) {
    site = std::make_shared<const Subnet>(std::move(subnet));
    change(written);
  }

  std::shared_ptr<const Deployment> deploy(const std::string& tenants) {
    written = tenants;
    auto policy = policy::parse_policy("version: 1\ntenants: {" + tenants + "}", "policy.yaml").value();
    const plan::SlAssignment sls = model ? model->plan.sls : plan::SlAssignment();
    return model = std::make_shared<const Deployment>(plan::deploy(site, std::move(policy), {}, sls).value());
  }

  [[nodiscard]] Sweep sweep_of(Gbps gold, Gbps bronze_each) const {
    const auto sample = [&](const std::string& node, Gbps xmit, Gbps rcv) {
      const auto bytes = [](Gbps rate) { return static_cast<std::uint64_t>(rate * 1e9 / 8 / 2); };
      const std::uint64_t wait = node[0] == 'l' && !site->offer(port(node)).cc ? 10'000'000 : 0;
      return PortSample{port(node), 500ms, bytes(xmit), bytes(xmit) / 4122, bytes(rcv), wait};
    };
    return {.ports{sample("l01", gold, 0), sample("l02", bronze_each, 0), sample("l03", bronze_each, 0),
                   sample("r01", 0, gold), sample("r02", 0, bronze_each), sample("r03", 0, bronze_each),
                   sample("sw-l", gold + 2 * bronze_each, 0)}};
  }
  // With a log in which l02 sends to r02 on that SL.
  [[nodiscard]] Sweep logged(Sweep sweep, Sl sl) const {
    const Fabric& fabric = site->fabric;
    sweep.logs.push_back({fabric[port("sw-l")].node,
                          {port("sw-l")},
                          {{fabric[port("l02")].lid, fabric[port("r02")].lid, sl}}});
    return sweep;
  }
  void step(Sweep sweep, int times = 1) {
    for (; times > 0; --times) {
      sweep.at = now += 500ms;
      controller->step(sweep);
    }
  }

  [[nodiscard]] PortId port(const std::string& node) const { return testing::port_of(site->fabric, node); }
  [[nodiscard]] TenantId id(const std::string& name) const {
    const auto& tenants = model->policy.tenants;
    return static_cast<TenantId>(std::ranges::find(tenants, name, &policy::Tenant::name) - tenants.begin());
  }
  [[nodiscard]] std::shared_ptr<const AdapterCc> adapter(const std::string& host) const {
    return controller->settings()->adapters[port(host)];
  }
  [[nodiscard]] std::shared_ptr<const SwitchCc> marking() const {
    return controller->settings()->switches[site->fabric[port("sw-l")].node];
  }
  [[nodiscard]] auto tuned() const {
    return std::tuple(adapter("l01"), adapter("l02"), adapter("l03"), marking());
  }
  [[nodiscard]] double timer(const std::string& host) const { return adapter(host)->by_sl[0].timer; }
  [[nodiscard]] double least_delay(const std::string& host) const {
    return plan::delay_of(adapter(host)->table->at(adapter(host)->by_sl[0].min_index));
  }
  [[nodiscard]] double trunk_share(const std::string& tenant) const {
    const LaneTables& trunk = *controller->settings()->lanes[port("sw-l")];
    return tables::table_share(trunk.low, trunk.sl2vl[raw(model->plan.sls.at(tenant))]);
  }

  std::shared_ptr<const Subnet> site;
  std::string written;
  std::shared_ptr<const Deployment> model;
  std::optional<Controller> controller;
  TimePoint now;
};

TEST_F(Adopt, AnIdleJobComesAndGoesUnnoticed) {
  start(testing::dumbbell(4, 1));
  step(sweep_of(77, 11), 6);  // off the aim, so that there are gains to lose
  step(sweep_of(80, 10), 3);
  const auto before = tuned();
  const WatchList watched = controller->watch_list();
  ASSERT_NE(adapter("l02"), model->plan.settings.adapters[port("l02")]);
  // First in the policy, it moves every other tenant's id.
  const std::string busy = written;
  const std::string with_job = idle_job + ", " + busy;
  for (const std::string& tenants : {with_job, busy}) {
    change(tenants);
    EXPECT_EQ(tuned(), before);
    EXPECT_EQ(controller->watch_list(), watched);
    const Report report = *controller->report();
    ASSERT_EQ(report.tenants.size(), model->policy.tenants.size());
    EXPECT_NEAR(*report.tenants[id("gold")].gbps, 80, 1e-6);
    EXPECT_EQ(report.senders.at(0).tenant, id("gold"));
    EXPECT_EQ(report.roots.at(0).tenants.back().tenant, id("bronze"));
    step(sweep_of(80, 10));
    EXPECT_EQ(tuned(), before);
  }
}

TEST_F(Adopt, SettingsKeepTheirPointerWhileNothingChanges) {
  start(testing::dumbbell(4, 1));
  const auto resting = controller->settings();
  step(sweep_of(80, 10), 2);
  const auto settings = controller->settings();
  EXPECT_EQ(*resting, model->plan.settings) << "what was handed out never changes";
  EXPECT_NE(settings, resting);
  step(sweep_of(80, 10), 5);
  controller->adopt(model);
  EXPECT_EQ(controller->settings(), settings);
}

TEST_F(Adopt, PlansDoNotCountAsPeriods) {
  start(testing::dumbbell(4, 1), gold_tenant("min: 80%") + ", " + bronze_tenant);
  Sweep starved = sweep_of(33, 33);
  starved.ports[0].xmit_wait = 10'000'000;
  step(starved, 2);
  for (int i = 0; i < 20; ++i) change(written);
  EXPECT_EQ(controller->report()->tenants[id("gold")].guarantee_broken_at, std::nullopt);
  step(starved, 3);
  change(idle_job + ", " + written);
  EXPECT_EQ(controller->report()->tenants[id("gold")].guarantee_broken_at, port("sw-l"));

  step(sweep_of(0, 0), 5);
  const auto idle = adapter("l02");
  for (int i = 0; i < 20; ++i) change(written);
  EXPECT_EQ(adapter("l02"), idle);
  step(sweep_of(0, 0), 10);
  EXPECT_EQ(*controller->settings(), model->plan.settings);
}

TEST_F(Adopt, ANewWeightActsAtOnce) {
  start(testing::dumbbell(4, 1));
  step(sweep_of(80, 10), 3);
  change(gold_tenant("weight: 1") + ", " + bronze_tenant);
  EXPECT_NEAR(timer("l02") / timer("l01"), 2, 0.1);
  EXPECT_NEAR(*controller->report()->senders.at(0).target, 50, 1e-6);
}

TEST_F(Adopt, BusyLanesAreReweighedInTablesThatAJobHasChanged) {
  start(testing::dumbbell(4, 4, false), gold_tenant("weight: 3") + ", " + bronze_tenant);
  step(sweep_of(75, 12.5), 4);
  // The plan's table, with every tenant busy, has too few packets left for these two to be 3 to 1.
  change(written + ", job: {weight: 40, members: [l04, r04]}");
  const LaneTables& planned = *model->plan.settings.lanes[port("sw-l")];
  EXPECT_EQ(controller->settings()->lanes[port("sw-l")]->sl2vl, planned.sl2vl);
  EXPECT_NE(controller->settings()->lanes[port("sw-l")]->low, planned.low);
  EXPECT_NEAR(trunk_share("gold") / trunk_share("bronze"), 3, 0.05);
  EXPECT_GT(trunk_share("job"), 0);

  change(gold_tenant("weight: 3") + ", " + bronze_tenant + ", job: {min: 50%, members: [l04, r04]}");
  EXPECT_GE(trunk_share("job"), 0.5);
  EXPECT_NEAR(trunk_share("gold") / trunk_share("bronze"), 3, 0.1);
}

TEST_F(Adopt, LanesThatAChangeDoesNotCrossKeepTheirTable) {
  start(testing::dumbbell(4, 4, false),
        gold_tenant("weight: 3") + ", " + bronze_tenant + ", job: {weight: 40, members: [l04, r04]}");
  step(sweep_of(73, 13.5), 6);
  const auto trunk = controller->settings()->lanes[port("sw-l")];
  ASSERT_NE(*trunk, *model->plan.settings.lanes[port("sw-l")]);
  change("local: {members: [l04]}, " + written);
  EXPECT_EQ(controller->settings()->lanes[port("sw-l")], trunk);
}

TEST_F(Adopt, ACapIsKeptChangedAndLifted) {
  start(testing::dumbbell(4, 1), gold_tenant("max_per_port: 20 Gb/s"));
  step(sweep_of(100.0 / 6, 0));  // this device takes the delay of 5 as a gap
  ASSERT_EQ(least_delay("l01"), 4);
  change(idle_job + ", " + written);
  EXPECT_EQ(least_delay("l01"), 4);
  EXPECT_EQ(controller->settings_to_leave().adapters[port("l01")]->table, adapter("l01")->table);

  change(gold_tenant("max_per_port: 5 Gb/s"));
  EXPECT_EQ(least_delay("l01"), 20);
  step(sweep_of(12, 0));
  EXPECT_EQ(least_delay("l01"), 20) << "that period was partly under the old cap";

  change(gold_tenant());
  EXPECT_EQ(least_delay("l01"), 0);
}

TEST_F(Adopt, ACeilingStaysUntilItsReasonGoes) {
  const std::string starved = R"(bronze: {weight: 0.01, max_wait: 1ms, members: ["l[02-03]", "r[02-03]"]})";
  start(testing::dumbbell(4, 4), gold_tenant() + ", " + starved);
  step(sweep_of(96, 2));
  const auto held = adapter("l02");
  ASSERT_GT(least_delay("l02"), 100);
  change(written + ", local: {members: [l04]}");
  EXPECT_EQ(adapter("l02"), held);
  change(gold_tenant() + ", " + bronze_tenant);
  EXPECT_EQ(least_delay("l02"), 0);
}

TEST_F(Adopt, AHostTakesNothingOfItsLastTenantToTheNext) {
  start(testing::dumbbell(4, 1));
  step(logged(sweep_of(80, 10), model->plan.sls.at("bronze")), 3);
  change(gold_tenant() + R"(, next: {sl: 9, weight: 4, members: ["l[02-03]", "r[02-03]"]})");
  EXPECT_EQ(controller->report()->tenants[id("next")].wrong_sl, std::nullopt);
  step(sweep_of(80, 10));
  EXPECT_EQ(controller->report()->tenants[id("next")].wrong_sl, std::nullopt);
  EXPECT_NEAR(timer("l02") / timer("l01"), 2, 0.1);
}

TEST_F(Adopt, ARenamedHostAndARenumberedFabricChangeNothing) {
  start(testing::dumbbell(4, 1));
  Sweep sweep = logged(sweep_of(80, 10), Sl{9});
  sweep.ports.push_back({.port = port("r04"), .interval = 500ms, .unanswered = true});
  step(sweep, 3);
  const auto before = tuned();

  Subnet renamed = *site;
  renamed.fabric.describe(renamed.fabric[port("l04")].node, "other");
  const PortId old_id = port("l01");
  for (const Subnet& next : {renamed, reversed(renamed)}) {
    change(next);
    EXPECT_EQ(tuned(), before);
    const Report report = *controller->report();
    EXPECT_EQ(report.roots.at(0).port, port("sw-l"));
    EXPECT_EQ(report.tenants[id("bronze")].wrong_sl, Sl{9});
    EXPECT_THAT(report.silent_ports, ElementsAre(port("r04")));
    EXPECT_THAT(controller->watch_list().ports, Contains(port("sw-l")));
    step(sweep_of(80, 10));
    EXPECT_EQ(tuned(), before);
  }
  EXPECT_NE(port("l01"), old_id);
}

TEST_F(Adopt, ARerouteKeepsTheSendersTimers) {
  Subnet subnet = testing::dumbbell(4, 1);
  Fabric& fabric = subnet.fabric;
  const PortId trunk = testing::port_of(fabric, "sw-l");
  const PortId spare = fabric.port(fabric[trunk].node, 20);
  fabric.connect(spare, fabric.port(fabric[fabric[trunk].peer].node, 20), testing::edr);
  for (const PortId end : {spare, fabric[spare].peer}) subnet.survey.capabilities[end] = subnet.offer(trunk);
  start(subnet);
  step(sweep_of(80, 10), 3);
  const auto senders = std::pair(adapter("l01"), adapter("l02"));
  const SwitchCc marks = *marking();

  fabric.disconnect(trunk);
  subnet.routes = balanced_shortest_paths(fabric);
  change(subnet);
  const auto before = tuned();
  EXPECT_EQ(std::pair(adapter("l01"), adapter("l02")), senders);
  EXPECT_EQ(marking()->marking_rate, marks.marking_rate);
  EXPECT_NE(marking()->victim_mask, marks.victim_mask) << "that follows the cables";
  EXPECT_THAT(controller->report()->roots, IsEmpty());
  Sweep sweep = sweep_of(80, 10);
  sweep.ports.back().port = spare;
  step(sweep);
  EXPECT_EQ(controller->report()->roots.at(0).port, spare);
  EXPECT_EQ(tuned(), before);
}

TEST_F(Adopt, APortThatLosesItsLinkOrItsCcIsLeftAlone) {
  start(testing::dumbbell(4, 1));
  step(sweep_of(80, 10), 3);
  Subnet subnet = *site;
  subnet.fabric.disconnect(port("l02"));
  subnet.survey.capabilities[port("l03")].cc = false;
  change(subnet);
  EXPECT_EQ(adapter("l02"), nullptr);
  EXPECT_EQ(adapter("l03"), nullptr);
  ASSERT_EQ(controller->report()->senders.size(), 1U);

  for (PortCapabilities& offer : subnet.survey.capabilities) offer.cc = false;
  change(subnet);
  EXPECT_EQ(*controller->settings(), model->plan.settings);
}

}  // namespace
}  // namespace ibshare::control
