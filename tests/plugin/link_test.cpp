#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "formats/file.hpp"
#include "opensm-plugin/daemon_link.hpp"
#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/scratch.hpp"

namespace ibshare::plugin {
namespace {

using namespace std::chrono_literals;

wire::Tables one_table(std::uint8_t weight) {
  return {true, {{.low = {{Vl{0}, weight}}}}, {{{Guid{1}, 1}, 0}}};
}

TEST(TableStore, OutlivesARestartButNotAsConfirmed) {
  const testing::Scratch scratch;
  ASSERT_TRUE(TableStore(scratch / "tables").replace(one_table(64)));
  TableStore restarted(scratch / "tables");
  ASSERT_TRUE(restarted.load());
  EXPECT_EQ(restarted.current()->find({Guid{1}, 1})->low[0].weight, 64);
  EXPECT_FALSE(restarted.current()->confirmed);
  ASSERT_TRUE(restarted.replace({}));
  EXPECT_FALSE(std::filesystem::exists(scratch / "tables"));
}

TEST(TableStore, ADamagedCopyGivesNoTables) {
  const testing::Scratch scratch;
  ASSERT_TRUE(formats::write_file_atomically(scratch / "tables", wire::encode(one_table(64)).substr(0, 40)));
  TableStore store(scratch / "tables");
  EXPECT_FALSE(store.load());
  EXPECT_TRUE(store.current()->ports.empty());
}

TEST(TableStore, RemovesWhatAKilledOpensmWasWriting) {
  const testing::Scratch scratch;
  for (const char* name : {"tables.tmp-a1B2c3", "guid2lid.tmp-a1B2c3", "tables.old"})
    ASSERT_TRUE(formats::write_file_atomically(scratch / name, "half"));
  ASSERT_TRUE(TableStore(scratch / "tables").load());
  EXPECT_FALSE(std::filesystem::exists(scratch / "tables.tmp-a1B2c3"));
  EXPECT_TRUE(std::filesystem::exists(scratch / "guid2lid.tmp-a1B2c3"));
  EXPECT_TRUE(std::filesystem::exists(scratch / "tables.old"));
}

TEST(TableStore, TablesHoldEvenIfTheyCannotBeStored) {
  const testing::Scratch scratch;
  TableStore store(scratch / "missing/tables");
  EXPECT_FALSE(store.replace(one_table(128)));
  EXPECT_NE(store.current()->find({Guid{1}, 1}), nullptr);
}

// The test plays both OpenSM's sweeper and the daemon.
class Link : public ::testing::Test {
 protected:
  Link() {
    Host host{[this](wire::Manager& manager) { manager.state = state; },
              [this](const Fabric& fabric) {
                const bool news = renamed && fabric[NodeId{0}].description != "new";
                return std::vector<std::pair<NodeId, std::string>>(news ? 1 : 0, {NodeId{0}, "new"});
              },
              [](const std::string&) {},
              [this](Guid, Duration) -> Result<std::unique_ptr<mad::Transport>> {
                ++opened;
                auto devices = std::make_unique<testing::FakeDevices>(subnet.fabric);
                // Their clock moves only while a MAD is waited for.
                for (testing::FakeNode& node : devices->nodes) node.latency = 5ms;
                for (std::size_t i = 0; i < dead_nodes; ++i) devices->nodes.at(i).dead = true;
                return devices;
              }};
    link.emplace(std::move(host), tables, scratch / "plugin.sock");
  }

  void sweep(std::vector<PortKey> rewritten = {}) {
    link->publish({{0, subnet.fabric, subnet.routes}, "minhop", false, std::move(rewritten)});
  }

  void accept() {
    if (!listener) listener = wire::listen_at(scratch / "plugin.sock").value();
    for (daemon.reset(); !daemon;) {
      await_input(listener.get());
      if (wire::UniqueFd fd{accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK)})
        daemon.emplace(std::move(fd));
    }
  }

  void send(const std::string& frame) {
    daemon->queue(frame);
    ASSERT_TRUE(daemon->flush());
  }

  // Skips other kinds, and counts the snapshots on the way.
  template <class T>
  T next() {
    while (true) {
      auto message = daemon->take_message(wire::max_plugin_frame_bytes).value();
      if (message && std::holds_alternative<wire::Snapshot>(*message)) ++snapshots;
      if (message && std::holds_alternative<T>(*message)) return std::get<T>(std::move(*message));
      if (message) continue;
      await_input(daemon->fd());
      if (!daemon->receive()) throw std::runtime_error("the link has closed");
    }
  }

  static void await_input(int fd) {
    pollfd watched{fd, POLLIN, 0};
    if (poll(&watched, 1, 60'000) == 0) throw std::runtime_error("the link is silent");
  }

  testing::Scratch scratch;
  const Subnet subnet = testing::dumbbell(2);
  std::atomic<wire::ManagerState> state = wire::ManagerState::master;
  std::atomic<bool> renamed = false;
  std::atomic<int> opened = 0;
  std::atomic<std::size_t> dead_nodes = 0;  // the first so many, from the next opening
  TableStore tables{scratch / "tables"};
  wire::UniqueFd listener;
  std::optional<Connection> daemon;
  int snapshots = 0;
  std::optional<DaemonLink> link;
};

TEST_F(Link, ALateOrRestartedDaemonGetsTheLatestSnapshot) {
  sweep();
  for (int start = 0; start < 2; ++start) {
    accept();
    EXPECT_EQ(next<wire::Manager>().state, wire::ManagerState::master);
    EXPECT_TRUE(next<wire::Snapshot>().fabric == subnet.fabric);
  }
  EXPECT_EQ(opened, 0) << "no MAD without the daemon's orders";
}

TEST_F(Link, ASweepThatChangesNothingSendsOnlyWhatItRewrote) {
  accept();
  sweep();
  next<wire::Snapshot>();
  sweep({{Guid{5}, 1}, {Guid{5}, 1}});
  EXPECT_EQ(next<wire::Rewritten>().ports.size(), 1);
  EXPECT_EQ(snapshots, 1);
}

TEST_F(Link, ANewDescriptionNeedsNoSweep) {
  renamed = true;
  accept();
  sweep();
  while (next<wire::Snapshot>().fabric[NodeId{0}].description != "new") EXPECT_EQ(snapshots, 1);
}

TEST_F(Link, CollectsOnOrdersAndTakesTables) {
  accept();
  sweep();
  const std::uint64_t serial = next<wire::Snapshot>().serial;
  const PortId host = testing::port_of(subnet.fabric, "l01");
  send(wire::encode(one_table(192)) +
       wire::encode(wire::Collect{.serial = serial, .period = 1ms, .watch = {{host, PortId{999'999}}}}));
  next<wire::Readings>();
  const auto readings = next<wire::Readings>();
  EXPECT_EQ(readings.serial, serial);
  EXPECT_EQ(std::ranges::count(readings.sweep.ports, host, &PortSample::port), 1);
  EXPECT_EQ(tables.current()->lanes.at(0).low.at(0).weight, 192);

  state = wire::ManagerState::standby;
  while (next<wire::Manager>().state != wire::ManagerState::standby) continue;
}

TEST_F(Link, ADeadSwitchDelaysOneSweepAndIsReported) {
  dead_nodes = 1;
  accept();
  sweep();
  send(wire::encode(wire::Collect{.serial = next<wire::Snapshot>().serial, .period = 1ms}));
  EXPECT_GE(next<wire::Readings>().took, 200ms);
  bool reported = false;
  for (int i = 0; i < 200 && !reported; ++i) {
    const auto readings = next<wire::Readings>();
    ASSERT_LT(readings.took, 200ms);
    reported = std::ranges::any_of(readings.sweep.ports, &PortSample::unanswered);
  }
  EXPECT_TRUE(reported);
  EXPECT_EQ(opened, 1);
}

TEST_F(Link, APortThatHearsNothingIsOpenedAgain) {
  dead_nodes = subnet.fabric.nodes().size();
  accept();
  sweep();
  send(wire::encode(
      wire::Collect{.serial = next<wire::Snapshot>().serial, .period = 1ms, .pace = {.retries = 1}}));
  for (int i = 0; i < 20 && opened < 2; ++i) next<wire::Readings>();
  EXPECT_GE(opened, 2);
}

TEST_F(Link, GarbageCostsTheConnectionButNotTheTables) {
  accept();
  send(wire::encode(one_table(64)) + "this is no frame of any version");
  EXPECT_THROW(next<wire::Tables>(), std::runtime_error);
  accept();
  next<wire::Manager>();
  EXPECT_EQ(tables.current()->ports.size(), 1);
}

TEST_F(Link, ADaemonThatNeverReadsHoldsUpNeitherSweepsNorTheExit) {
  accept();
  Subnet changing = testing::dumbbell(30);
  for (int round = 0; round < 500; ++round) {
    changing.fabric.describe(NodeId{0}, std::to_string(round));
    link->publish({{0, changing.fabric, changing.routes}});
  }
  while (next<wire::Snapshot>().fabric[NodeId{0}].description != "499") continue;
  link.reset();
  EXPECT_THROW(next<wire::Tables>(), std::runtime_error);
}

}  // namespace
}  // namespace ibshare::plugin
