// One suite for every transport: the lab's agents, and libibumad on stock ibsim.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "apply/writer.hpp"
#include "collect/collector.hpp"
#include "discover/cached_walk.hpp"
#include "discover/discover.hpp"
#include "discover/probe.hpp"
#include "formats/topology_file.hpp"
#include "tests/devices/lab_fabric.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare {
namespace {

// The folder where tests/e2e/mad_ibsim_test.sh has started ibsim and OpenSM.
const char* ibsim_folder() { return std::getenv("IBSHARE_TEST_IBSIM"); }

std::unique_ptr<mad::UmadTransport> open_ibsim() {
  return mad::UmadTransport::open(
             {.classes = {mad::Class::subnet, mad::Class::performance, mad::Class::congestion}})
      .value();
}

constexpr mad::Pace patient{.timeout = std::chrono::seconds(5)};

enum class Backend : std::uint8_t { lab, lab_plain, ibsim };

class AnyTransport : public ::testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::ibsim) {
      umad = open_ibsim();
      engine.emplace(*umad, patient);
      fabric = discover::discover(*umad, *engine).value().fabric;
    } else {
      const bool full = GetParam() == Backend::lab;
      lab.emplace(testing::dumbbell(2), lab::Hardware{},
                  lab::Firmware{
                      .cc = full, .extended_wait = full, .all_ports_select = full, .optimized_sl2vl = full});
      engine.emplace(lab->transport);
      fabric = lab->packets.fabric();
    }
    survey = discover::Prober(*engine).probe(fabric);
    settings.lanes.assign(fabric.ports().size(), std::make_shared<LaneTables>(LaneTables{
                                                     {{Vl{0}, 64}, {Vl{2}, 255}}, {}, {Vl{0}, Vl{2}}}));
    if (GetParam() != Backend::lab) return;
    AdapterCc adapter{.table = std::make_shared<CcTable>(100, CcTableEntry{2, 300})};
    adapter.by_sl.fill({20, 2, 70});
    settings.adapters.assign(fabric.ports().size(), std::make_shared<AdapterCc>(adapter));
    settings.switches.assign(fabric.nodes().size(), std::make_shared<SwitchCc>(SwitchCc{0x20c, 14, 8, 300}));
  }

  // What a writer that knows nothing finds on the devices.
  apply::Originals read_devices() {
    apply::Originals held;
    apply::Writer reader(*engine, {.persist = [&](const apply::Originals& read) -> Result<> {
      held = read;
      return fail({}, "only reading", "");
    }});
    reader.set_fabric(fabric, survey);
    reader.sync(settings);
    return held;
  }

  std::optional<testing::LabFabric> lab;
  std::unique_ptr<mad::UmadTransport> umad;
  std::optional<mad::Engine> engine;
  Fabric fabric;
  Survey survey;
  Settings settings;
};

TEST_P(AnyTransport, ProbingFindsLanesEverywhereAndCongestionControlOnlyWhereItIs) {
  EXPECT_TRUE(survey.unanswered.empty());
  for (const PortId port : fabric.ports().ids()) {
    if (!fabric[port].linked()) continue;
    EXPECT_TRUE(survey.capabilities[port].has_lanes());
    EXPECT_EQ(survey.capabilities[port].cc, GetParam() == Backend::lab);
  }
}

TEST_P(AnyTransport, WrittenSettingsReadBackAndRestoreUndoesThem) {
  const apply::Originals before = read_devices();
  apply::Writer writer(*engine);
  writer.set_fabric(fabric, survey);
  ASSERT_TRUE(writer.sync(settings).in_sync());
  EXPECT_TRUE(writer.audit(100'000).drifted.empty());
  apply::Writer successor(*engine);
  successor.set_fabric(fabric, survey);
  EXPECT_TRUE(successor.preview(settings).empty());
  EXPECT_NE(serialise(read_devices()), serialise(before));

  ASSERT_TRUE(writer.restore().in_sync());
  EXPECT_EQ(serialise(read_devices()), serialise(before));
}

TEST_P(AnyTransport, TheSecondSweepHasEveryHost) {
  collect::Collector collector(*engine, {.patience = patient.timeout});
  collector.set_fabric(fabric, survey.managers);
  const WatchList watch{.by_sl = fabric.host_ports()};
  collector.sweep(watch);
  if (lab) lab->transport.wait_until(lab->transport.now() + std::chrono::seconds(1));
  const Sweep sweep = collector.sweep(watch);
  EXPECT_EQ(std::ranges::count_if(sweep.ports,
                                  [&](const PortSample& sample) {
                                    return fabric.is_host_port(sample.port) && sample.xmit_bytes &&
                                           sample.xmit_wait;
                                  }),
            std::ssize(watch.by_sl));
}

INSTANTIATE_TEST_SUITE_P(Lab, AnyTransport, ::testing::Values(Backend::lab, Backend::lab_plain));
INSTANTIATE_TEST_SUITE_P(Ibsim, AnyTransport,
                         ::testing::ValuesIn(ibsim_folder() ? std::vector{Backend::ibsim}
                                                            : std::vector<Backend>{}));

TEST(Ibsim, DiscoveryMatchesTheTopologyAndNoticesAnUnpluggedCable) {
  if (ibsim_folder() == nullptr) GTEST_SKIP() << "run by the end-to-end test mad_ibsim";
  const std::filesystem::path folder = ibsim_folder();
  const Fabric cabled = formats::read_topology(folder / "fabric.topo").value();
  const auto umad = open_ibsim();
  mad::Engine engine(*umad, patient);
  const discover::Discovery found = discover::discover(*umad, engine).value();
  const Fabric& fabric = found.fabric;
  ASSERT_EQ(fabric.nodes().size(), cabled.nodes().size());
  for (const PortId port : cabled.ports().ids()) {
    EXPECT_EQ(peer_key(fabric, find_port(fabric, key_of(cabled, port))), peer_key(cabled, port));
  }
  const std::vector<PortId> hosts = fabric.host_ports();
  for (const PortId host : hosts) {
    EXPECT_EQ(fabric[host].link, testing::edr);
    EXPECT_TRUE(host == hosts[0] || !trace(fabric, found.routes, hosts[0], fabric[host].lid).empty());
  }
  EXPECT_EQ(found.partitions.at(0x7fff), hosts);
  EXPECT_EQ(found.partitions.at(0x0a), std::vector{testing::port_of(fabric, "node002")});
  EXPECT_EQ(found.unanswered, 0);
  ASSERT_TRUE(found.manager);
  EXPECT_TRUE(found.manager->master && found.manager->local);

  EXPECT_EQ(discover::walk_by_cache(engine, folder).value().fabric, fabric) << "by OpenSM's own files";
  engine.set_fabric(fabric);

  discover::ChangeDetector detector(engine, found);
  EXPECT_FALSE(detector.addresses_moved());
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(detector.poll());
  std::ofstream(folder / "console") << "Unlink \"H-" << to_string(fabric.node_of(hosts.back()).guid).substr(2)
                                    << "\"\n";
  for (int i = 0; i < 600 && !detector.poll(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  EXPECT_TRUE(detector.poll());
  EXPECT_EQ(discover::discover(*umad, engine).value().fabric.host_ports().size(), hosts.size() - 1);
}

}  // namespace
}  // namespace ibshare
