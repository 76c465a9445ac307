#include "formats/moment.hpp"
#include "tests/service/rig.hpp"
#include "tests/support/policies.hpp"
#include "usage/meter.hpp"

namespace ibshare::service {
namespace {

using usage::Tallies;

constexpr std::int64_t a_midnight = 1'772'323'200;  // 1 March 2026, UTC

class Metering : public Service {
 protected:
  Metering() {
    EXPECT_TRUE(disk.make_directories(config.state_dir));
    meter.emplace(config, disk);
  }

  // Moves on by that many seconds, and reads one host's counter.
  void read(double pause, const std::string& host, std::uint64_t bytes) {
    now = {now.steady + std::chrono::round<Duration>(pause * 1s), now.unix_time + pause};
    meter->take(*model, report, std::vector{SentTotal{model->port(host), bytes, now.steady}}, now);
  }
  void plan(const std::string& tenants) { model.emplace(testing::dumbbell(4), tenants); }
  [[nodiscard]] Tallies totals() const { return usage::sum(meter->usage()->history).tallies; }

  TestDisk disk;
  std::optional<usage::Meter> meter;
  std::optional<testing::Planned> model{std::in_place, testing::dumbbell(4),
                                        "{a: {tenants: {x: {members: l01}}}, b: {members: l02}}"};
  control::Report report;
  Now now{TimePoint(1h), a_midnight};
};

TEST_F(Metering, ACrashLosesNothingAndCountsNothingTwice) {
  read(0, "l01", 5000);
  read(3, "l01", 5100);
  read(1, "l01", 5300);
  EXPECT_EQ(meter->usage()->stored->at("a").bytes, 100);
  meter.emplace(config, disk);
  EXPECT_EQ(meter->usage()->stored->at("a").bytes, 100);
  read(3600, "l01", 9000);
  EXPECT_EQ(totals(), (Tallies{{"a", {4000}}, {"a/x", {4000}}}));
}

TEST_F(Metering, WhatAClearTookIsEstimatedOnlyForAMoment) {
  read(0, "l02", 5000);
  read(1, "l02", 5100);
  read(1, "l02", 30);
  EXPECT_EQ(totals(), (Tallies{{"b", {200, 70}}}));
  read(1, "l02", 130);
  read(600, "l02", 0);
  EXPECT_EQ(totals(), (Tallies{{"b", {500, 270}}}));
}

TEST_F(Metering, APortThatChangesHandsBillsNeitherSide) {
  read(0, "l01", 0);
  plan("{a: {tenants: {y: {members: l01}}}}");
  read(1, "l01", 10);
  plan("{b: {members: l01}}");
  read(1, "l01", 30);
  read(1, "l01", 70);
  EXPECT_EQ(totals(), (Tallies{{"a", {10}}, {usage::unattributed, {20}}, {"b", {40}}}));
}

TEST_F(Metering, ASharedPortIsDividedAsFarAsCountersTell) {
  plan("{a: {members: l01}, b: {members: l01}}");
  report.senders = {{.port = model->port("l01"), .tenant = model->id("a"), .gbps = 6, .range{6, 6}},
                    {.port = model->port("l01"), .tenant = model->id("b"), .gbps = 2, .range{1, 2}}};
  read(0, "l01", 0);
  read(3, "l01", 800);
  meter.emplace(config, disk);
  read(1, "l01", 1800);
  EXPECT_EQ(totals(), (Tallies{{"a", {600, 600}}, {"b", {100, 100}}, {usage::unattributed, {1100}}}));
}

TEST_F(Metering, TimeBelowAGuaranteeIsCountedOnlyWhileItIsWatched) {
  report.tenants.resize(model->policy.tenants.size());
  report.tenants[model->id("a/x")].guarantee_broken_at = model->port("l01");
  for (const double pause : {0.0, 0.5, 0.5, 600.0, 0.5}) read(pause, "l01", 0);
  EXPECT_EQ(totals().at("a/x").short_ms, 1500);
  EXPECT_EQ(totals().at("a").short_ms, 0);
}

TEST_F(Metering, GoesOnFromWhatAnotherDaemonStoredMeanwhile) {
  read(0, "l02", 0);
  usage::Meter other(config, disk);
  control::Report none;
  other.take(*model, none, std::vector{SentTotal{model->port("l02"), 700, now.steady}}, now);
  read(60, "l02", 5);
  EXPECT_EQ(totals().at("b").bytes, 705);
}

TEST_F(Metering, AFileThatIsDamagedOrOfALaterReleaseIsKept) {
  const auto file = config.state_dir / "usage";
  read(0, "l02", 0);
  read(3, "l02", 100);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 2);
  meter.emplace(config, disk);
  read(3, "l02", 150);
  EXPECT_EQ(totals().at("b").bytes, 150) << "from the copy";
  EXPECT_THAT(meter->usage()->warnings.at(0).what, HasSubstr("damaged"));
  EXPECT_TRUE(disk.has(config.state_dir / "usage.damaged"));

  ASSERT_TRUE(disk.write(file, "ibshare-usage 2\n"));
  meter.emplace(config, disk);
  read(3, "l02", 200);
  EXPECT_THAT(meter->usage()->warnings.at(0).what, HasSubstr("later release"));
  EXPECT_EQ(disk.read(file, 100), "ibshare-usage 2\n");
}

TEST(Usage, TheFirstFormatIsReadAndWritten) {
  const std::string text =
      "ibshare-usage 1\nperiod 60\nsent 7 0 0 -\nsent 5 1 250 a/x\nperiod 120\nport 0x1f 2 12 a/x\nend 130\n";
  const usage::Ledger ledger = usage::Ledger::parse(text, "").value();
  EXPECT_EQ(usage::sum(ledger.history()).tallies, (Tallies{{"-", {7}}, {"a", {5, 1}}, {"a/x", {5, 1, 250}}}));
  EXPECT_EQ(ledger.serialise(), text);
}

TEST(Usage, HistoryStaysBoundedAndAddsUp) {
  constexpr std::int64_t hour = 3600;
  const auto hours_of_history = [](std::int64_t hours, std::size_t max_bytes) {
    usage::History history;
    for (std::int64_t time = a_midnight; time < a_midnight + hours * hour; time += hour) {
      history.push_back(std::make_shared<usage::Period>(
          usage::Period{time, {{"a", {1}}, {"a/j" + std::to_string(time), {2}}}}));
      if (time % (24 * hour) != 23 * hour) continue;
      usage::forget(
          history, [](const std::string& name) { return name == "a"; }, 10);
      usage::thin(history, time + hour, max_bytes);
    }
    return history;
  };
  const usage::History ample = hours_of_history(24 * 40, 1 << 20);
  EXPECT_EQ(ample.size(), (35 * 24 - 1) + 6) << "the hours under 35 days old, and the days before";
  const usage::Period month = usage::sum(ample, a_midnight + 9 * 24 * hour + 5.5 * hour);
  EXPECT_EQ(month.start, a_midnight + 9 * 24 * hour + 5 * hour);
  EXPECT_EQ(month.tallies.at("a").bytes, 3 * (31 * 24 - 5));
  const usage::History tight = hours_of_history(24 * 40, 2000);
  EXPECT_LT(tight.size(), 2000 / 33);
  EXPECT_EQ(usage::sum(tight).tallies.at("a").bytes, 3 * 24 * 40);
  EXPECT_EQ(usage::sum(tight).tallies.size(), 11);
}

TEST(Usage, SinceIsReadAsPeopleTypeIt) {
  constexpr double now = a_midnight + 86'400;
  for (const char* text : {"2026-03-01T00:00:00Z", "2026-03-01 01:00 +01:00", "2026-02-28T19:00:00.000-0500",
                           "1d", "24h", " 1772323200 "})
    EXPECT_EQ(formats::parse_moment(text, now).value_or(0), a_midnight) << text;
  EXPECT_NEAR(formats::parse_moment("2026-03-01", now).value(), a_midnight, 14 * 3600);
  for (const char* text :
       {"", "d", "24", "2026-02-30", "26-03-01", "2026-03-01 noon", "01/03/2026", "2026-03-05", "-1d"})
    EXPECT_FALSE(formats::parse_moment(text, now)) << text;
}

}  // namespace
}  // namespace ibshare::service
