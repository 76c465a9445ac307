// The daemon beside a subnet manager that tells it nothing, and what even the plugin does not tell.
#include "tests/fake_devices/held.hpp"
#include "tests/service/rig.hpp"

namespace ibshare::service {
namespace {

// Gold's hosts come last in every order but the writer's.
const std::string gold_last =
    "tenants: {bulk: {members: ['l[01-11]', 'r[01-11]']}, gold: {members: [l12, r12], min: 40%}}\n";

class NoPlugin : public Service {
 protected:
  void SetUp() override {
    write_policy(gold_last);
    config.plugin = config.cc = false;
    const Subnet subnet = testing::dumbbell(12);
    devices.emplace(subnet.fabric);
    // At this pace a whole repair takes about a period.
    for (testing::FakeNode& node : devices->nodes) node.latency = 200us;
    factory = devices->ports;
    daemon.emplace(config, disk, *devices);
    daemon->set_subnet(subnet);
    ASSERT_TRUE(daemon->start());
    ASSERT_TRUE(daemon->run_until([this] { return in_sync(); }, 1min));
    first_policy = devices->seen;
    daemon->run_until(daemon->now() + 2s);
    planned = testing::held_by(*devices);
  }

  [[nodiscard]] bool in_sync() const { return daemon->status().state == State::in_sync; }
  [[nodiscard]] bool repaired() const { return testing::held_by(*devices) == planned; }
  [[nodiscard]] PortId port(std::string_view name) const { return testing::port_of(devices->fabric, name); }
  [[nodiscard]] bool finds(std::string_view id) const {
    return std::ranges::count(daemon->status().findings, id, &Finding::id) > 0;
  }

  // As OpenSM does: one table after another, and many ports abreast. Returns the time of the last Set.
  TimePoint rewrite(TimePoint from, Duration length, const std::vector<PortId>& ports) {
    constexpr int steps = 42;
    for (int step = 0; step < steps; ++step) {
      daemon->at(from + length * step / (steps - 1), [this, step, ports] {
        devices->manager.smps_sent += 10 + ports.size();
        for (const PortId id : ports) {
          testing::FakePort& held = devices->ports[id];
          if (step == 0) std::tie(held.low, held.high) = std::tie(factory[id].low, factory[id].high);
          if (step > 0 && step <= std::ssize(held.maps)) held.maps[step - 1] = factory[id].maps[step - 1];
        }
      });
    }
    return from + length;
  }
  [[nodiscard]] std::vector<PortId> every_port() const {
    std::vector<PortId> ports;
    for (const PortId id : devices->ports.ids()) ports.push_back(id);
    return ports;
  }

  // From a period after the first write, the state must not say more than is true.
  void expect_repair(TimePoint first_write, TimePoint last_write) {
    const Duration period = config.period;
    for (TimePoint time = first_write + period + 50ms; time < last_write + 5 * period; time += 100ms) {
      daemon->at(time, [=, this] {
        const bool whole = repaired();
        EXPECT_TRUE(whole || !in_sync()) << seconds(time - last_write);
        EXPECT_TRUE(whole || time < last_write + 4 * period) << seconds(time - last_write);
      });
    }
    daemon->run_until(last_write + 6s);
    EXPECT_TRUE(in_sync());
    EXPECT_EQ(daemon->status().writer.drifted_ports, 0) << "the manager is no second writer";
  }

  // Gold's far host is written before anyone else's is.
  void expect_gold_first(const std::vector<testing::SeenMad>& mads) const {
    const auto set_on = [&](std::string_view host) {
      return [lid = devices->fabric.lid_of(port(host))](const testing::SeenMad& mad) {
        return mad.set && mad.lid == lid;
      };
    };
    const auto bulk = std::ranges::find_if(mads, set_on("l11"));
    ASSERT_NE(bulk, mads.end());
    EXPECT_TRUE(std::any_of(mads.begin(), bulk, set_on("r12")));
    EXPECT_TRUE(std::none_of(bulk, mads.end(), set_on("r12")));
  }

  TestDisk disk;
  std::optional<testing::FakeDevices> devices;
  std::optional<lab::VirtualDaemon> daemon;
  ByPort<testing::FakePort> factory;
  testing::Held planned;
  std::vector<testing::SeenMad> first_policy;
};

TEST_F(NoPlugin, ProtectionIsBackWithinFourPeriodsOfARestartsLastWrite) {
  for (const Duration length : {10ms, 400ms, 1100ms, 2700ms}) {
    const TimePoint start = daemon->now() + length / 3;
    daemon->at(start, [this] { devices->manager.smps_sent = 0; });
    daemon->at(start + config.period + 20ms, [this] { EXPECT_FALSE(in_sync()); });
    expect_repair(start, rewrite(start, length, every_port()));
  }
}

TEST_F(NoPlugin, SoItIsAfterASweepThatRewritesAFewPorts) {
  const TimePoint start = daemon->now() + 100ms;
  expect_repair(start, rewrite(start, 20ms, {port("r03"), devices->fabric[port("r12")].peer}));
}

TEST_F(NoPlugin, GuaranteedPortsComeFirstInTheFirstPolicyAndInARepair) {
  expect_gold_first(first_policy);
  daemon->config.read_back_rate = 0;
  devices->seen.clear();
  const TimePoint start = daemon->now();
  expect_repair(start, rewrite(start, 1ms, every_port()));
  expect_gold_first(devices->seen);
}

TEST_F(NoPlugin, AManagerThatHasGoneAndReturnsIsReported) {
  devices->manager.up = false;
  EXPECT_TRUE(daemon->run_until([this] { return finds("manager-silent"); }, 3 * config.period));
  EXPECT_EQ(daemon->status().state, State::waiting);
  EXPECT_TRUE(daemon->status().writing);
  devices->manager = {true, 0};
  EXPECT_TRUE(daemon->run_until([this] { return finds("manager-restarted"); }, 2 * config.period));
  EXPECT_TRUE(daemon->run_until([this] { return in_sync(); }, 3 * config.period));
}

TEST_F(NoPlugin, ALightSweepIsNoNews) {
  devices->manager.smps_sent += 10;
  EXPECT_FALSE(daemon->run_until([this] { return !in_sync(); }, 3s));
}

TEST_F(NoPlugin, AWriterThatShowsNoActivityIsFoundByReadBack) {
  devices->ports = factory;
  EXPECT_TRUE(daemon->run_until([this] { return !in_sync(); }, config.period + 400ms));
  EXPECT_TRUE(daemon->run_until([this] { return in_sync(); }, 2 * config.period));
  EXPECT_TRUE(repaired());
}

TEST_F(NoPlugin, NothingIsWrittenToLidsThatANewManagerHasMoved) {
  bool polling = false;
  daemon->on_effect = [&](const reconcile::Effect& effect) {
    const auto* job = std::get_if<runner::Job>(&effect);
    polling |= job != nullptr && std::holds_alternative<runner::WatchJob>(*job);
  };
  daemon->run_until([&] { return polling; }, 1s);
  Fabric& fabric = devices->fabric;
  const Port gold = fabric[port("l12")];
  const Port bulk = fabric[port("l01")];
  fabric.set_address(port("l12"), gold.guid, bulk.lid);
  fabric.set_address(port("l01"), bulk.guid, gold.lid);
  Routes routes = daemon->status().deployment->subnet.routes;
  for (const NodeId node : fabric.switches())
    std::swap(routes.tables[node][raw(gold.lid)], routes.tables[node][raw(bulk.lid)]);
  daemon->set_subnet({fabric, routes});
  devices->manager.smps_sent = 0;
  devices->seen.clear();
  daemon->run_until(daemon->now() + 3s);
  EXPECT_TRUE(in_sync());
  EXPECT_EQ(daemon->status().fabric().lid_of(port("l12")), bulk.lid);
  EXPECT_EQ(devices->count_sets(), 0);
}

TEST_F(Service, AHostThatNamesItselfLateJoinsItsTenantAndStays) {
  Rig rig(config);
  rig.subnet.fabric.describe(rig.subnet.fabric[rig.port("l03")].node, "from-a-name-map");
  const PortId late = rig.port("r01");
  rig.subnet.fabric.describe(rig.subnet.fabric[late].node, "MT4123 ConnectX6 Mellanox Technologies");
  rig.connect();
  EXPECT_EQ(rig.status().deployment->members.tenants[late], std::vector{policy::default_tenant});
  rig.pass(6s);
  EXPECT_EQ(rig.status().deployment->members.tenants[late], std::vector{TenantId{1}});
  rig.connect();
  EXPECT_EQ(rig.status().deployment->members.tenants[late], std::vector{TenantId{1}});
  EXPECT_NE(testing::port_of(rig.status().fabric(), "from-a-name-map"), no_port);
  rig.devices.seen.clear();
  rig.pass(20s);
  EXPECT_EQ(rig.devices.count(mad::Attribute::node_description), 0);
}

TEST_F(Service, APortThatComesBackWithFewerLanesIsPlannedForThose) {
  for (const bool told : {true, false}) {
    std::filesystem::remove_all(config.state_dir);
    Rig rig(config);
    const PortId trunk = rig.port("sw-l");
    testing::FakePort fresh = rig.devices.ports[trunk];
    rig.connect();
    fresh.operational_vls = 2;
    std::ranges::fill(fresh.maps, Sl2Vl{});
    rig.devices.ports[trunk] = fresh;
    rig.devices.on_request = [&] {
      for (const Sl2Vl& map : rig.devices.ports[trunk].maps) EXPECT_LT(raw(std::ranges::max(map)), 2);
      return true;
    };
    if (told) rig.hear(wire::Rewritten{{rig.key("sw-l")}});
    rig.pass(told ? 100ms : 5s);
    EXPECT_EQ(rig.status().deployment->subnet.offer(trunk).lanes, 2);
    EXPECT_EQ(rig.state(), "in-sync");
  }
}

TEST_F(Service, ASpeedThatASwitchWithholdsIsAskedForAgain) {
  Rig rig(config);
  Fabric& told = rig.subnet.fabric;
  for (const char* name : {"l01", "r01"})
    told.connect(rig.port(name), told[rig.port(name)].peer, {4, Speed::qdr});
  rig.node("sw-l").shy_of_speeds = true;
  rig.connect();
  EXPECT_EQ(rig.status().fabric()[rig.port("l01")].link, testing::edr);
  EXPECT_EQ(rig.status().fabric()[rig.port("r01")].link.speed, Speed::qdr);
}

TEST_F(Service, EachDeviceGetsItsOwnCcKeyFromTheDaemonAndFromThePlugin) {
  Rig rig(config);
  for (const Port& port : rig.subnet.fabric.ports()) {
    if (port.guid == Guid{}) continue;
    rig.daemon.keys.cc_key_by_port[port.guid] =
        mad::Key{rig.devices.nodes[port.node].cc_key = ~raw(port.guid)};
  }
  rig.restart();
  rig.connect();
  EXPECT_EQ(rig.state(), "in-sync");
  EXPECT_GT(rig.devices.count(mad::Attribute::ca_congestion_setting), 0);
  EXPECT_EQ(rig.collect->cc_keys.size(), 2);
  EXPECT_EQ(std::get<wire::Collect>(wire::decode(wire::encode(*rig.collect)).value()), *rig.collect);
}

}  // namespace
}  // namespace ibshare::service
