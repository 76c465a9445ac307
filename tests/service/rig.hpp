#pragma once

#include <gmock/gmock.h>

#include "api/requests.hpp"
#include "base/json.hpp"
#include "formats/file.hpp"
#include "lab/runner/virtual_daemon.hpp"
#include "tests/fake_devices/fake_devices.hpp"
#include "tests/support/fabrics.hpp"
#include "tests/support/scratch.hpp"

namespace ibshare::service {

using namespace std::chrono_literals;
using api::Access;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline const std::string two_tenants =
    "tenants: {a: {members: [l01, r01], weight: 2}, b: {members: [l02, r02]}}\n";
inline const std::string other_weights =
    "tenants: {a: {members: [l01, r01], weight: 5}, b: {members: [l02, r02]}}\n";
inline const std::string overbooked =
    "tenants: {a: {members: [l01, r01], min: 60%}, b: {members: [l02, r02], min: 60%}}\n";

// A real disk that counts its reads, and can be full.
struct TestDisk : intent::Disk {
  [[nodiscard]] Result<std::string> read(const Path& path, std::size_t max_bytes) const override {
    ++reads;
    return Disk::read(path, max_bytes);
  }
  Result<> write(const Path& path, std::string_view content) override {
    return full ? fail({path}, "no space", "") : Disk::write(path, content);
  }

  mutable int reads = 0;
  bool full = false;
};

// The daemon's core, registry, runner and requests, on fake devices. The plugin reads no counters.
class Rig {
 public:
  explicit Rig(const Config& config, Subnet layout = testing::dumbbell(4))
      : subnet(std::move(layout)), daemon(config, disk, devices) {
    daemon.collecting = false;
    daemon.on_effect = [this](const reconcile::Effect& effect) { note(effect); };
    start();
  }

  void start() {
    if (const auto opened = daemon.start(); !opened) throw std::runtime_error(opened.error().text());
    EXPECT_TRUE(daemon.run_until([this] { return daemon.running(); }, 1min));
    settle();
  }
  void restart() {
    daemon.kill();
    start();
  }

  void pass(Duration time) {
    daemon.run_until(daemon.now() + time);
    settle();
  }
  void settle() {
    EXPECT_TRUE(daemon.run_until([this] { return !daemon.running() || daemon.idle(); }, 1min));
  }
  // Acts while the next sync that sends anything waits for its first reply.
  void during_a_sync(const std::function<void()>& action) {
    devices.on_reply = [this, action, done = false](mad::Packet&) mutable {
      if (syncing_ && !std::exchange(done, true)) daemon.at(daemon.now(), action);
      return true;
    };
  }

  void connect(wire::Manager manager = {}) {
    manager.state = wire::ManagerState::master;
    daemon.set_manager(manager);
    daemon.set_subnet(subnet);
    settle();
  }
  void hear(wire::Message message) { daemon.tell(std::move(message)); }

  // The whole reply, as soon as there is one.
  Json request(const Json& json, Access access = Access::change) {
    auto response = api::respond(status(), store(), json.dump(), access);
    if (const auto* reply = std::get_if<std::string>(&response)) return Json::parse(*reply);
    const reconcile::Ticket ticket = daemon.ask(std::get<intent::Change>(std::move(response)));
    EXPECT_TRUE(daemon.run_until([&] { return daemon.replies.contains(ticket); }, 1min));
    return Json::parse(api::respond(daemon.replies.at(ticket)));
  }
  // The same, once the ports have been written.
  Json ask(const Json& json, Access access = Access::change) {
    Json reply = request(json, access);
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
  Json remove(const std::string& name) { return ask({{"command", "tenant-remove"}, {"tenant", name}}); }
  Json restore() { return ask({{"command", "restore"}}); }

  [[nodiscard]] Status status() const { return daemon.status(); }
  [[nodiscard]] intent::Store store() { return {disk, daemon.config.state_dir}; }
  [[nodiscard]] intent::Intent intent() const { return *status().intent; }
  [[nodiscard]] std::string state() const { return std::string(to_string(status().state)); }
  [[nodiscard]] std::uint64_t generation() const { return intent().generation.number; }
  [[nodiscard]] std::vector<std::string> findings() const {
    std::vector<std::string> ids;
    for (const Finding& finding : status().findings) ids.push_back(finding.id);
    return ids;
  }

  [[nodiscard]] PortId port(std::string_view name) const { return testing::port_of(subnet.fabric, name); }
  [[nodiscard]] PortKey key(std::string_view name) const { return key_of(subnet.fabric, port(name)); }
  [[nodiscard]] testing::FakeNode& node(std::string_view name) { return devices.node_of(port(name)); }
  // Since `devices.seen` was last cleared.
  [[nodiscard]] std::size_t mads_to(std::string_view name) const {
    return std::ranges::count(devices.seen, subnet.fabric.lid_of(port(name)), &testing::SeenMad::lid);
  }

  Subnet subnet;
  testing::FakeDevices devices{subnet.fabric};
  TestDisk disk;
  lab::VirtualDaemon daemon;

  // What the core has asked for.
  std::vector<runner::ProbeJob> probes;
  std::vector<runner::SyncJob> syncs;
  std::optional<wire::Collect> collect;
  std::vector<wire::Tables> tables;
  int cancels = 0;
  int plugins_dropped = 0;

 private:
  void note(const reconcile::Effect& effect) {
    if (const auto* job = std::get_if<runner::Job>(&effect)) {
      if (const auto* probe = std::get_if<runner::ProbeJob>(job)) probes.push_back(*probe);
      syncing_ = std::holds_alternative<runner::SyncJob>(*job);
      if (syncing_) syncs.push_back(std::get<runner::SyncJob>(*job));
    }
    if (const auto* orders = std::get_if<wire::Collect>(&effect)) collect = *orders;
    if (const auto* sent = std::get_if<std::shared_ptr<const wire::Tables>>(&effect))
      tables.push_back(**sent);
    if (std::holds_alternative<reconcile::CancelJob>(effect)) ++cancels;
    if (std::holds_alternative<reconcile::DropPlugin>(effect)) ++plugins_dropped;
  }

  bool syncing_ = false;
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
