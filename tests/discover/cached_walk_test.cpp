#include "discover/cached_walk.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>

#include "fabric/port_key.hpp"
#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/scratch.hpp"

namespace ibshare::discover {
namespace {

// Each device has its own key, and answers nothing without it.
struct CachedWalk : ::testing::Test {
  testing::FakeDevices devices{testing::dumbbell(3).fabric};
  const Fabric& fabric = devices.fabric;
  testing::Scratch cache;
  mad::Engine engine{devices};

  CachedWalk() {
    std::ofstream keys(cache / "guid2mkey");
    std::ofstream lids(cache / "guid2lid");
    std::ofstream neighbors(cache / "neighbors");
    const auto name = [&](PortId port) {
      return fmt::format("{}:{}", to_string(fabric[*fabric.find_port(fabric.lid_of(port))].guid),
                         fabric[port].number);
    };
    for (const PortId id : fabric.ports().ids()) {
      const Port& port = fabric[id];
      if (port.linked()) neighbors << name(id) << ' ' << name(port.peer) << "\n\n";
      if (port.guid == Guid{}) continue;
      devices.node_of(id).gets_need_key = true;
      keys << fmt::format("{} {:#x}\n\n", to_string(port.guid), devices.node_of(id).m_key = ~raw(port.guid));
      lids << fmt::format("{0} {1:#06x} {1:#06x}\n\n", to_string(port.guid), raw(port.lid));
    }
  }

  Result<Walked> walk() {
    engine.set_keys(mad::read_keys({.guid2mkey = cache / "guid2mkey"}).value());
    return walk_by_cache(engine, engine.keys().manager_cache);
  }
};

TEST_F(CachedWalk, FindsEveryLinkAndNeverSendsAWrongKey) {
  const Walked walked = walk().value();
  EXPECT_EQ(engine.counts().timeouts + walked.unanswered, 0);
  for (const PortId port : fabric.ports().ids()) {
    const PortId found = find_port(walked.fabric, key_of(fabric, port));
    ASSERT_NE(found, no_port);
    EXPECT_EQ(peer_key(walked.fabric, found), peer_key(fabric, port));
    EXPECT_EQ(walked.fabric.name(found), fabric.name(port));
    EXPECT_EQ(walked.fabric.lid_of(found), fabric.lid_of(port));
  }
}

TEST_F(CachedWalk, KeepsOnlyWhatTheDevicesConfirm) {
  devices.node_of(testing::port_of(fabric, "l01")).dead = true;
  devices.fabric.disconnect(testing::port_of(fabric, "r01"));
  std::ofstream(cache / "neighbors", std::ios::app) << "0x99:1 0x98:700\n0x12";
  const Walked walked = walk().value();
  EXPECT_EQ(walked.fabric.host_ports().size(), 4);
  EXPECT_EQ(walked.unanswered, 1);
}

TEST_F(CachedWalk, NamesAFileThatItCannotRead) {
  std::filesystem::remove(cache / "guid2lid");
  EXPECT_THAT(walk().error().text(), ::testing::HasSubstr("guid2lid: cannot read"));
}

}  // namespace
}  // namespace ibshare::discover
