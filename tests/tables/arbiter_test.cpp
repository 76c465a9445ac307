#include "tables/arbiter.hpp"

#include <random>

#include "formats/port_tables.hpp"
#include "tests/lab/bench.hpp"

namespace ibshare::tables {
namespace {

constexpr int simulated_lanes = 8;

ArbiterSetup full_packets(VlArbTable low, VlArbTable high = {}, std::uint8_t high_limit = 0) {
  ArbiterSetup setup{std::move(low), std::move(high), high_limit};
  setup.packet_bytes.fill(4122);
  return setup;
}

ArbiterSetup random_setup(std::mt19937& random) {
  const auto table = [&](std::size_t entries) {
    VlArbTable out(entries);
    for (VlArbEntry& entry : out)
      entry = {static_cast<Vl>(random() % simulated_lanes),
               static_cast<std::uint8_t>(random() % (random() % 4 == 0 ? 16 : 256))};
    return out;
  };
  constexpr std::array<std::uint8_t, 8> limits{0, 0, 1, 2, 3, 7, 16, 255};
  ArbiterSetup setup{table(1 + random() % 8), table(random() % 2 == 0 ? 0 : 1 + random() % 8),
                     limits[random() % limits.size()]};
  const bool mixed = random() % 2 == 0;
  for (int lane = 0; lane < simulated_lanes; ++lane)
    setup.packet_bytes[lane] = (mixed ? 256 << random() % 5 : 4096) + packet_overhead_bytes;
  return setup;
}

// Host l0N sends to r0N on lane N-1, and they meet at the trunk's arbiter. With `pauses`, each comes and
// goes.
lab::Bench bench_for(const ArbiterSetup& setup, ArbiterVariant variant, bool pauses) {
  lab::Bench bench({.lanes = simulated_lanes,
                    .arbiter = variant == ArbiterVariant::deficit ? lab::ArbiterKind::deficit
                                                                  : lab::ArbiterKind::whole_packet},
                   testing::dumbbell(simulated_lanes));
  for (const bool high : {false, true}) {
    lab::ArbiterEntries entries{};
    std::ranges::transform(high ? setup.high : setup.low, entries.begin(), [](VlArbEntry entry) {
      return lab::ArbiterEntry{raw(entry.vl), entry.weight};
    });
    bench.engine.set_arbiter_table(bench.port("sw-l"), high, entries);
  }
  bench.engine.set_high_limit(bench.port("sw-l"), setup.high_limit);
  for (int lane = 0; lane < simulated_lanes; ++lane) {
    const std::string number = "0" + std::to_string(lane + 1);
    bench.flow("l" + number, "r" + number,
               {.sl = static_cast<Sl>(lane),
                .mtu = setup.packet_bytes[lane] - packet_overhead_bytes,
                .on = pauses ? 1'700'000 * (lane + 1) : 0,
                .off = pauses ? 37'000'000 : 0});
  }
  return bench;
}

TEST(Arbiter, RoundsWeightsUpToWholePacketsUnlessItCarriesADeficit) {
  const ArbiterSetup setup = full_packets({{Vl{0}, 1}, {Vl{1}, 99}});
  const PortService whole = analyze_arbiter(setup, ArbiterVariant::whole_packet);
  EXPECT_DOUBLE_EQ(whole[0].share, 1.0 / 3);
  EXPECT_EQ(whole[0].max_wait_bytes, 8244);
  const PortService deficit = analyze_arbiter(setup, ArbiterVariant::deficit);
  EXPECT_DOUBLE_EQ(deficit[0].share, 0.01);
  EXPECT_EQ(deficit[0].max_wait_bytes, 99 * 4122);
}

TEST(Arbiter, LetsTheLowTableSendOnePacketAfterEachHighBurst) {
  const auto service = [](std::uint8_t limit) {
    return analyze_arbiter(full_packets({{Vl{0}, 64}}, {{Vl{1}, 1}}, limit), ArbiterVariant::whole_packet)[0];
  };
  EXPECT_DOUBLE_EQ(service(0).share, 0.5);
  EXPECT_NEAR(service(4).share, 0.2, 1e-12);
  EXPECT_EQ(service(4).max_wait_bytes, 4 * 4122);
  EXPECT_EQ(service(255).share, 0);
  EXPECT_EQ(service(255).max_wait_bytes, std::nullopt);
}

TEST(Arbiter, AgreesWithThePacketEngineOn200RandomTables) {
  std::mt19937 random(1);
  double worst_difference = 0;
  int bounds = 0;
  int bounds_reached = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const ArbiterSetup setup = random_setup(random);
    SCOPED_TRACE("low " + formats::format_vlarb(setup.low) + ", high " + formats::format_vlarb(setup.high) +
                 ", limit " + std::to_string(setup.high_limit));
    for (const ArbiterVariant variant : {ArbiterVariant::whole_packet, ArbiterVariant::deficit}) {
      const PortService service = analyze_arbiter(setup, variant);
      lab::Bench busy = bench_for(setup, variant, false);
      lab::Bench pausing = bench_for(setup, variant, true);
      const std::vector<Gbps> rates = busy.rates(std::chrono::microseconds(1500));
      pausing.rates(std::chrono::microseconds(300));
      for (int lane = 0; lane < simulated_lanes; ++lane) {
        EXPECT_NEAR(rates[lane], 100 * service[lane].share, 0.5) << "lane " << lane;
        worst_difference = std::max(worst_difference, std::abs(rates[lane] - 100 * service[lane].share));
        if (!service[lane].max_wait_bytes) continue;
        const PortId trunk = busy.port("sw-l");
        const int wait = std::max(busy.engine.port(trunk).worst_passed[lane],
                                  pausing.engine.port(trunk).worst_passed[lane]);
        EXPECT_LE(wait, *service[lane].max_wait_bytes) << "lane " << lane;
        ++bounds;
        bounds_reached += wait == *service[lane].max_wait_bytes ? 1 : 0;
      }
    }
  }
  // A bound that is never reached would pass too.
  EXPECT_GT(bounds_reached, bounds / 2);
  std::printf("worst difference %.3f points; %d of %d wait bounds reached\n", worst_difference,
              bounds_reached, bounds);
}

}  // namespace
}  // namespace ibshare::tables
