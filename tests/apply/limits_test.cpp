#include <gmock/gmock.h>

#include <random>

#include "apply/writer.hpp"
#include "discover/probe.hpp"
#include "tests/fake_devices/held.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::apply {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct Limits : ::testing::Test {
  testing::FakeDevices devices{testing::dumbbell(2).fabric};
  const Fabric& fabric = devices.fabric;
  mad::Engine engine{devices};
  std::optional<Writer> writer;
  Settings settings;
  std::string stored = serialise({});
  bool disk_full = false;
  PortId host = testing::port_of(fabric, "l01");
  PortId other = testing::port_of(fabric, "r01");
  RateLimits& words = devices.ports[host].qos_words;

  Limits() {
    // NVIDIA's switches would be asked about their routing, with the same vendor attribute.
    for (const NodeId id : devices.nodes.ids())
      devices.nodes[id].nvidia = devices.nodes[id].limiters = !fabric[id].is_switch();
    settings.limits.resize(fabric.ports().size());
  }

  Survey probe(bool turned_on = true) {
    return discover::Prober(engine, {.rate_limiters = turned_on}).probe(fabric);
  }
  void start(const Survey& survey, bool shared_state = false) {
    const auto persist = [this](const Originals& originals) -> Result<> {
      if (disk_full) return fail({}, "no space", "");
      stored = serialise(originals);
      return {};
    };
    writer.emplace(engine, WriterOptions{.persist = persist, .shared_state = shared_state});
    writer->set_fabric(fabric, survey);
    writer->adopt_originals(parse_originals(stored, "originals").value());
  }
  void start() { start(probe()); }
  void want(PortId port, std::uint32_t limit) {
    RateLimits limits;
    limits.fill(limit);
    settings.limits[port] = std::make_shared<const RateLimits>(limits);
  }
  SyncReport sync(std::uint32_t limit) {
    want(host, limit);
    devices.time += std::chrono::milliseconds(500);
    devices.seen.clear();
    return writer->sync(settings);
  }
};

TEST_F(Limits, OnlyAnAdapterThatOffersThemIsAskedAndOnlyWhenTurnedOn) {
  EXPECT_FALSE(probe(false).capabilities[host].rate_limits);
  EXPECT_EQ(devices.count(mad::Attribute::vendor_capabilities) + devices.count(mad::Attribute::rate_limits),
            0);
  devices.node_of(other).nvidia = false;
  devices.node_of(testing::port_of(fabric, "r02")).limiters = false;
  const Survey survey = probe();
  EXPECT_EQ(std::ranges::count(survey.capabilities, true, &PortCapabilities::rate_limits), 2);
  EXPECT_EQ(devices.count(mad::Attribute::vendor_capabilities), 3);
  EXPECT_EQ(devices.count(mad::Attribute::rate_limits), 2);

  start(survey);
  want(other, 5);
  EXPECT_TRUE(sync(7).in_sync());
  EXPECT_EQ(devices.count_sets(), 1);
}

TEST_F(Limits, AChangeCostsAGetAndASetAndKeepsTheShareBits) {
  words[3] = 0xabcU << 20;
  start();
  sync(20'000);
  EXPECT_TRUE(sync(1U << 20).in_sync());
  EXPECT_EQ(devices.seen.size(), 2);
  EXPECT_EQ(words[0], 0xfffff) << "the largest, and not what is left of 20 bits";
  EXPECT_EQ(words[3], 0xabcfffff);
  sync(1U << 20);
  EXPECT_THAT(devices.seen, IsEmpty());
}

TEST_F(Limits, ASitesOwnLimitIsNeverRaisedAndComesBack) {
  words[1] = 10'000;
  const RateLimits first = words;
  start();
  EXPECT_THAT(sync(20'000).site_limited, ElementsAre(host));
  EXPECT_EQ(std::pair(words[0], words[1]), std::pair(20'000U, 10'000U));
  sync(0);
  EXPECT_EQ(words, first);
  sync(5000);
  EXPECT_THAT(words, Each(5000));
  EXPECT_TRUE(writer->restore().in_sync());
  EXPECT_EQ(words, first);
  EXPECT_EQ(stored, "ibshare-originals 1\nend 0\n");
}

TEST_F(Limits, ThoseLeftByACrashAreLiftedEvenWithLimitersTurnedOff) {
  start();
  sync(5000);
  EXPECT_TRUE(stored.starts_with("ibshare-originals 2\nlimits "));
  start();
  sync(9000);
  EXPECT_THAT(words, Each(9000));
  start(probe(false));
  EXPECT_TRUE(sync(9000).in_sync());
  EXPECT_THAT(words, Each(0));
}

TEST_F(Limits, NoneIsWrittenBeforeTheOriginalIsStored) {
  start();
  disk_full = true;
  EXPECT_THAT(sync(5000).unconfirmed, ElementsAre(Unconfirmed{host, Failure::not_saved}));
  EXPECT_EQ(devices.count_sets(), 0);
  disk_full = false;
  EXPECT_TRUE(sync(5000).in_sync());
}

TEST_F(Limits, APortThatRejectsThemIsNamedAndStillGetsItsLanes) {
  settings.lanes.resize(fabric.ports().size());
  std::uint8_t weight = 0;
  for (const testing::Offer offer : {testing::Offer::refuses, testing::Offer::ignores, testing::Offer::yes}) {
    devices.node_of(host).limit_sets = offer;
    devices.node_of(host).keeps_limit_sets = false;
    start();
    SyncReport report;
    for (unsigned i = 0; i < most_dropped_sets + 1; ++i) {
      settings.lanes[host] = std::make_shared<LaneTables>(LaneTables{{{Vl{0}, ++weight}}});
      report.add(sync(5000));
      EXPECT_EQ(devices.ports[host].low[0].weight, weight);
    }
    EXPECT_THAT(report.limits_rejected, ElementsAre(host));
    EXPECT_TRUE(report.in_sync());
  }
}

TEST_F(Limits, AnotherWritersValuesStayAndOursGoEverywhere) {
  start();
  want(other, 7000);
  sync(5000);
  words[2] = 30'000;
  EXPECT_THAT(sync(6000).limits_overwritten, ElementsAre(host));
  EXPECT_EQ(words, (RateLimits{0, 0, 30'000}));
  EXPECT_TRUE(writer->restore().in_sync());
  EXPECT_EQ(words, (RateLimits{0, 0, 30'000}));
  EXPECT_THAT(devices.ports[other].qos_words, Each(0));
}

TEST_F(Limits, LostOnceTheyAreWrittenAgainAndTwiceTheyAreGivenUp) {
  start();
  sync(5000);
  words = {};
  EXPECT_THAT(writer->audit(1000).limits_overwritten, IsEmpty());
  EXPECT_THAT(words, Each(5000));
  words = {};
  EXPECT_THAT(writer->audit(1000).limits_overwritten, ElementsAre(host));
  EXPECT_THAT(words, Each(0));
}

TEST_F(Limits, AfterAManagersRestartNewValuesAreItsOwnUnlessAnotherDaemonSharesTheState) {
  for (const bool shared_state : {true, false}) {
    start(probe(), shared_state);
    sync(5000);
    words.fill(8000);
    writer->adopt_originals(parse_originals(stored, "originals").value());
    EXPECT_EQ(sync(5000).limits_overwritten.empty(), shared_state);
    EXPECT_THAT(words, Each(shared_state ? 5000 : 8000));
  }
}

TEST_F(Limits, LostMadsCrashesAndAFullDiskNeverPassForAnotherWriterOrLoseAnOriginal) {
  words[4] = 0x123U << 20 | 40;
  const testing::Held first = testing::held_by(devices);
  const Survey survey = probe();
  for (unsigned seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    devices.on_request = [&] { return random() % 3 != 0; };
    devices.on_reply = [&](mad::Packet&) { return random() % 3 != 0; };
    start(survey);
    for (int step = 0; step < 30; ++step) {
      disk_full = random() % 5 == 0;
      if (random() % 8 == 0) start(survey);
      random() % 2 == 0 ? want(other, random() % 100) : settings.limits[other].reset();
      ASSERT_THAT(sync(random() % 100).limits_overwritten, IsEmpty());
      ASSERT_THAT(words[4] - (0x123U << 20), ::testing::AllOf(::testing::Gt(0), ::testing::Le(40)));
    }
    devices.on_request = nullptr;
    devices.on_reply = nullptr;
    disk_full = false;
    engine.forgive();
    start(survey);
    ASSERT_TRUE(writer->restore().in_sync());
    ASSERT_THAT(testing::differences(first, testing::held_by(devices)), IsEmpty());
  }
}

}  // namespace
}  // namespace ibshare::apply
