#pragma once

#include <gmock/gmock.h>

#include <optional>

#include "formats/file.hpp"
#include "service/core.hpp"
#include "service/json.hpp"
#include "service/requests.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/scratch.hpp"

namespace ibshare::service {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

inline const std::string two_tenants =
    "tenants: {a: {members: [l01, r01], weight: 2}, b: {members: [l02, r02]}}\n";
inline const std::string other_weights =
    "tenants: {a: {members: [l01, r01], weight: 5}, b: {members: [l02, r02]}}\n";
inline const std::string overbooked =
    "tenants: {a: {members: [l01, r01], min: 60%}, b: {members: [l02, r02], min: 60%}}\n";

// One daemon's core, with the test in place of its plugin and its MAD thread.
class Rig final : public Peripherals {
 public:
  explicit Rig(Config settings) : config(std::move(settings)) {
    start_logging(Level::error);
    if (const auto opened = registry.open(); !opened) throw std::runtime_error(opened.error().text());
    pass(1s);
  }

  void send(const wire::Collect& orders) override { collect = orders; }
  void send(const wire::Tables& sent) override { tables.push_back(sent); }
  void start(Job next) override {
    EXPECT_FALSE(job) << "two jobs at once";
    job = std::move(next);
  }
  void cancel() override { ++cancels; }

  void pass(Duration time) {
    now = {now.steady + time, now.unix_time + seconds(time)};
    core.set_time(now);
    core.act();
  }

  void hear(wire::Message message) {
    EXPECT_TRUE(core.on_message(std::move(message)));
    core.act();
  }

  void lose_plugin() {
    core.on_manager_lost();
    core.act();
  }

  void hear_snapshot() { hear(wire::Snapshot{++serial, subnet.fabric, subnet.routes}); }

  void connect(wire::Manager manager = {}) {
    manager.state = wire::ManagerState::master;
    hear(manager);
    hear_snapshot();
    settle();
  }

  // Ends the running job as sound devices would, but for `report`.
  void finish_job() {
    const Job done = *std::exchange(job, std::nullopt);
    Outcome outcome{Previewed{}};
    if (const auto* probe = std::get_if<ProbeJob>(&done)) {
      Subnet site = *probe->site;
      site.survey.capabilities = subnet.survey.capabilities;
      const bool same = site.survey == probe->site->survey;
      outcome.result = Probed{same ? probe->site : std::make_shared<const Subnet>(std::move(site))};
    } else if (const auto* sync = std::get_if<SyncJob>(&done)) {
      syncs.push_back(*sync);
      outcome.result = Synced{report};
    }
    core.on_outcome(std::move(outcome));
    core.act();
  }

  void settle() {
    while (job) finish_job();
  }

  // The whole reply.
  Json ask(const Json& request, Access access = Access::change) {
    const std::string line = request.dump();
    Json reply = Json::parse(respond(core, line, {access}));
    core.act();
    settle();
    return reply;
  }
  Json apply(const std::string& text) {
    return ask({{"command", "apply"}, {"file", "new.yaml"}, {"text", text}});
  }
  Json add(const std::string& name, Json more = Json::object()) {
    more.update({{"command", "tenant-add"}, {"name", name}, {"members", {"l03", "r03"}}});
    return ask(more);
  }

  [[nodiscard]] std::string state() const { return std::string(to_string(core.view().state)); }
  [[nodiscard]] std::uint64_t generation() const { return registry.generation().number; }
  [[nodiscard]] std::vector<std::string> findings() const {
    std::vector<std::string> ids;
    for (const Finding& finding : core.view().findings) ids.push_back(finding.id);
    return ids;
  }

  Config config;
  Registry registry{config};
  Core core{config, registry, *this};
  Now now{{}, 1'800'000'000};
  Subnet subnet = testing::dumbbell(4);
  std::uint64_t serial = 0;
  apply::SyncReport report;

  std::optional<Job> job;
  std::vector<SyncJob> syncs;
  std::optional<wire::Collect> collect;
  std::vector<wire::Tables> tables;
  int cancels = 0;
};

class Service : public ::testing::Test {
 protected:
  Service() { write_policy(two_tenants); }

  void write_policy(const std::string& text) const {
    ASSERT_TRUE(formats::write_file_atomically(config.policy_file, text));
  }

  testing::Scratch scratch;
  Config config{.policy_file = scratch / "policy.yaml", .state_dir = scratch / "state"};
};

}  // namespace ibshare::service
