// The test stands where opensm.c does, and also plays the daemon.
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstdlib>
#include <thread>

#include "formats/file.hpp"
#include "opensm-plugin/connection.hpp"
#include "opensm-plugin/opensm.h"
#include "tests/support/scratch.hpp"
#include "wire/messages.hpp"
#include "wire/socket.hpp"

bool ibshare_osm_visit(osm_opensm* /*osm*/, const ibshare_visitor* /*visitor*/, bool /*wait*/) {
  return true;
}
ibshare_manager ibshare_osm_manager(osm_opensm* /*osm*/) { return {.version = "test", .master = true}; }
void ibshare_osm_log(osm_opensm* /*osm*/, const char* /*text*/) {}

namespace ibshare::plugin {
namespace {

class Hooks : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : variables) setenv(name, (scratch / ".").c_str(), 1);
    const wire::UniqueFd listener = wire::listen_at(scratch / "plugin.sock").value();
    ASSERT_TRUE(ibshare_start(nullptr));
    pollfd watched{listener.get(), POLLIN, 0};
    ASSERT_EQ(poll(&watched, 1, 60'000), 1);
    daemon.emplace(wire::UniqueFd{accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK)});
  }

  void TearDown() override {
    ibshare_stop();
    for (const char* name : variables) unsetenv(name);
  }

  // Returns once the plugin has stored them, which it does after they have taken effect. Weight 0 withdraws
  // the tables, as a restore does.
  void send_tables(std::uint8_t weight) {
    const std::string frame = wire::encode(
        weight == 0 ? wire::Tables{} : wire::Tables{true, {{.low = {{Vl{0}, weight}}}}, {{{Guid{1}, 1}, 0}}});
    daemon->queue(frame);
    ASSERT_TRUE(daemon->flush());
    while (formats::read_file(scratch / "ibshare-tables", 4096).value_or("") != (weight == 0 ? "" : frame))
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  static int weight_given() {
    ibshare_lanes lanes{};
    return ibshare_find_lanes(1, 1, &lanes) ? lanes.low.weight[0] : 0;
  }

  static constexpr std::array variables{"OSM_CACHE_DIR", "IBSHARE_RUN_DIR"};
  testing::Scratch scratch;
  std::optional<Connection> daemon;
};

TEST_F(Hooks, ASweepGetsOneSetOfTablesWhateverArrivesMeanwhile) {
  send_tables(64);
  ibshare_sweep_begins();
  EXPECT_EQ(weight_given(), 64);
  send_tables(128);
  EXPECT_EQ(weight_given(), 64);
  send_tables(0);
  EXPECT_EQ(weight_given(), 64);
  ibshare_sweep_begins();
  EXPECT_EQ(weight_given(), 0);
}

TEST_F(Hooks, ASweepGetsTheTablesThatArrivedWhileItRouted) {
  send_tables(64);
  ibshare_sweep_begins();
  send_tables(128);
  EXPECT_EQ(weight_given(), 128);
}

TEST_F(Hooks, ARerouteDoesNotGetTheLastSweepsTables) {
  send_tables(64);
  ibshare_sweep_begins();
  EXPECT_EQ(weight_given(), 64);
  ibshare_subnet_ready("minhop", false);
  send_tables(128);
  EXPECT_EQ(weight_given(), 128);
  send_tables(192);
  EXPECT_EQ(weight_given(), 128);
}

}  // namespace
}  // namespace ibshare::plugin
