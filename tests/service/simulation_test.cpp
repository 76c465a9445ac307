// Seeded random sequences of changes and faults against the core, the registry and the runner.
// IBSHARE_SEEDS=FIRST-LAST chooses them.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "apply/diff.hpp"
#include "lab/runner/memory_disk.hpp"
#include "lab/runner/virtual_daemon.hpp"
#include "tests/fake_devices/held.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::service {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;

// What operators believe to be in force.
struct Belief {
  std::string policy;
  bool managing = true;
  std::set<std::string> jobs;
  auto operator<=>(const Belief&) const = default;
};

Subnet two_leaves() {
  testing::FabricBuilder builder;
  const std::array leaves{builder.add_switch("left", 6), builder.add_switch("right", 6)};
  builder.link(leaves[0], leaves[1]);
  builder.link(leaves[0], leaves[1]);
  for (int host = 0; host < 8; ++host) builder.add_host(fmt::format("h{}", host), leaves[host % 2]);
  return builder.subnet();
}

class World {
 public:
  explicit World(unsigned seed) : random_(seed) {
    vary_devices();
    first_ports_ = devices_.ports;
    first_nodes_ = devices_.nodes;
    first_ = testing::held_by(devices_);
    beliefs_.insert({disk_.files[daemon_.config.policy_file] = draw_policy()});
    disk_.may_change = [this](const auto&) { return survives(3) && !chance(disk_failures_); };
    devices_.on_request = [this] { return survives(100) && !chance(loss_); };
    devices_.on_reply = [this](mad::Packet&) { return !chance(loss_); };
    daemon_.before_event = [this](const reconcile::Event&) { survives(10); };
    daemon_.on_effect = [this](const reconcile::Effect& effect) {
      if (survives(10) && std::holds_alternative<reconcile::Reply>(effect))
        heard(std::get<reconcile::Reply>(effect));
    };
    daemon_.collecting = chance(50) || daemon_.config.rate_limiters;
    daemon_.planning_time = milliseconds(below(3) * below(200));
    daemon_.set_manager(master_);
    daemon_.set_subnet(subnet_);
    start();
    // Long enough for the loop to try the limiters and rely on them.
    if (daemon_.config.rate_limiters) daemon_.run_until(daemon_.now() + milliseconds(below(6000)));
  }

  // Steps fall due by the clock, so most land in the middle of something.
  void play() {
    TimePoint time = daemon_.now();
    for (unsigned steps = 10 + below(30); steps > 0; --steps) {
      time += std::chrono::microseconds(below(1U << (8 + below(15))));
      daemon_.at(time, [this] { chance(50) ? change() : fault(); });
    }
    daemon_.run_until(time + milliseconds(below(2000) + 1));
  }

  void stop_faults() {
    loss_ = disk_failures_ = 0;
    frail_ = false;
    for (testing::FakeNode& node : devices_.nodes) node.latency = testing::FakeNode().latency;
    for (testing::FakeNode& node : devices_.nodes) node.dead = false;
    for (const PortId port : std::set(unplugged_)) flap(port);
    daemon_.disturb_port(true);
    daemon_.set_manager(master_);
    if (!daemon_.running() || stopping_) start();
    // Without traffic the loop goes back to the plan's lanes, and keeps only the caps.
    for (testing::FakePort& port : devices_.ports) port.sends = 0;
    if (daemon_.config.rate_limiters) daemon_.run_until(daemon_.now() + std::chrono::seconds(20));
  }

  void expect_the_plan() {
    ASSERT_TRUE(await_confirmation()) << describe();
    const Status status = daemon_.status();
    Belief held{status.intent->generation.policy.text, status.intent->generation.managing};
    for (const intent::AddedTenant& job : status.intent->added) held.jobs.insert(job.name);
    forget_requests();
    ASSERT_TRUE(beliefs_.contains(held)) << "an acknowledged change is lost, or a refused one was made";
    ASSERT_GE(status.intent->revision, revision_);
    if (!held.managing) return;
    ASSERT_NO_FATAL_FAILURE(expect_the_limits(status));

    // A daemon that starts afresh on this policy, and has seen no fault, leaves the same bytes.
    testing::FakeDevices sound(whole_.fabric);
    sound.ports = first_ports_;
    sound.nodes = first_nodes_;
    lab::MemoryDisk stored;
    for (const auto& file : disk_.files) {
      if (!file.first.filename().string().starts_with("originals")) stored.files.insert(file);
    }
    lab::VirtualDaemon fresh(daemon_.config, stored, sound);
    fresh.set_manager(master_);
    fresh.set_subnet(whole_);
    ASSERT_TRUE(fresh.start());
    ASSERT_TRUE(fresh.run_until([&] { return fresh.status().confirmed; }, minutes(1)));
    for (const PortId port : whole_.fabric.host_ports())
      sound.ports[port].qos_words = devices_.ports[port].qos_words;
    ASSERT_THAT(testing::differences(testing::held_by(sound), testing::held_by(devices_)),
                ::testing::IsEmpty());
    for (const PortId port : whole_.fabric.ports().ids()) {
      const auto& planned = status.deployment->plan.settings.lanes[port];
      ASSERT_TRUE(!planned || apply::same_table(devices_.ports[port].low, planned->low));
    }
  }

  void expect_the_first_bytes() {
    const reconcile::Ticket ticket = daemon_.ask(intent::Restore{});
    ASSERT_TRUE(daemon_.run_until([&] { return daemon_.replies.contains(ticket); }, minutes(1)));
    ASSERT_TRUE(daemon_.replies[ticket].receipt.result);
    ASSERT_TRUE(await_confirmation()) << describe();
    // Nor may the plugin bring anything back.
    for (const PortId port : whole_.fabric.ports().ids()) write_plugins_tables(port);
    ASSERT_THAT(testing::differences(first_, testing::held_by(devices_)), ::testing::IsEmpty());
  }

 private:
  unsigned below(unsigned limit) { return random_() % limit; }
  bool chance(unsigned percent) { return percent > 0 && below(100) < percent; }

  void vary_devices() {
    for (testing::FakeNode& node : devices_.nodes) {
      node.optimised_sl2vl = chance(50);
      node.cc = chance(80) ? testing::Offer::yes : testing::Offer::refuses;
      node.cc_setting[53] = below(256);
    }
    for (const PortId id : devices_.ports.ids()) {
      testing::FakePort& port = devices_.ports[id];
      port.low[1].weight = 1 + below(255);
      port.maps[below(port.maps.size())][5] = Vl(below(4));
    }
    if (chance(40)) add_limiters();
  }

  // They are written only where there is traffic, to which CC would react too.
  void add_limiters() {
    daemon_.config.rate_limiters = true;
    for (testing::FakeNode& node : devices_.nodes) {
      node.cc = testing::Offer::refuses;
      node.nvidia = true;
      node.limiters = chance(90);
    }
    for (int host = 0; host < 8; ++host) {
      testing::FakePort& port = devices_.ports[testing::port_of(whole_.fabric, fmt::format("h{}", host))];
      port.sends = 11 + host;
      port.sends_to = testing::port_of(whole_.fabric, fmt::format("h{}", host ^ 1));
      port.qos_words[1 + below(15)] = below(4096) << 20 | below(2) * 4000;
    }
  }

  // Each port has the lower of its own limits and the loop's, and its own share bits.
  void expect_the_limits(const Status& status) {
    for (const PortId port : whole_.fabric.host_ports()) {
      RateLimits words = first_ports_[port].qos_words;
      const auto& wanted = status.settings->limits[port];
      for (std::size_t sl = 0; wanted && sl < sl_count; ++sl) {
        const std::uint32_t own = words[sl] & max_rate_limit;
        if ((*wanted)[sl] != 0 && (own == 0 || (*wanted)[sl] < own)) words[sl] += (*wanted)[sl] - own;
      }
      ASSERT_EQ(devices_.ports[port].qos_words, words);
      ASSERT_EQ(status.deployment->subnet.offer(port).rate_limits, devices_.node_of(port).limiters)
          << describe();
    }
  }

  std::string draw_policy() {
    const char* first_extra = daemon_.config.rate_limiters ? ", max: 12 Gb/s" : "";
    std::string text = "tenants:\n";
    for (unsigned tenant = 0, count = 1 + below(4); tenant < count; ++tenant) {
      const std::array extras{"", "", ", min: 20%", ", min: 60%", ", max_per_port: 10 Gb/s"};
      text +=
          fmt::format("  t{}: {{members: 'h[{}-{}]', weight: {}{}}}\n", tenant, 2 * tenant, 2 * tenant + 1,
                      1 + below(8), beliefs_.empty() ? first_extra : extras[below(extras.size())]);
    }
    return text;
  }

  void change() {
    const std::string job = fmt::format("job{}", below(4));
    const unsigned kind = below(12);
    intent::Change next = intent::Apply{{"new.yaml", draw_policy()}};
    if (kind < 3)
      next = intent::AddedTenant{job, "", {fmt::format("h{}", below(8)), fmt::format("h{}", below(8))}};
    if (kind == 3 || kind == 4) next = intent::Remove{job};
    if (kind == 5) next = intent::Restore{};
    if (kind > 9 && !generations_.empty())
      next = intent::Rollback{std::next(generations_.begin(), below(generations_.size()))->first};
    if (!daemon_.running()) return;
    unanswered_.push_back(next);
    daemon_.ask(next);
  }

  void fault() {
    testing::FakeNode& node = devices_.nodes[NodeId(below(devices_.nodes.size()))];
    const PortId port = whole_.fabric.port(NodeId(below(2)), 2 + below(5));
    const std::array<std::function<void()>, 11> faults{
        [&] { loss_ = below(2) * below(40); },
        [&] { disk_failures_ = below(3) * 50; },
        [&] { node.dead = !node.dead; },
        [&] { node.latency = chance(50) ? milliseconds(below(300)) : testing::FakeNode().latency; },
        [&] { flap(port); },
        [&] { flap(port), flap(port); },
        [&] { frail_ = true; },
        [&] { daemon_.stop(), stopping_ = true; },
        [&] { daemon_.kill(), start(); },
        [&] { daemon_.set_manager(chance(50) ? std::optional(master_) : std::nullopt); },
        [&] { daemon_.disturb_port(chance(70)); }};
    faults[below(faults.size())]();
    if (!daemon_.running() && chance(70)) start();
  }

  // While it is frail, the daemon crashes at one in this many of these points.
  bool survives(unsigned one_in) {
    if (frail_ && daemon_.running() && below(one_in) == 0) {
      frail_ = false;
      daemon_.kill();
    }
    return daemon_.running();
  }

  void start() {
    stopping_ = false;
    if (!daemon_.running()) forget_requests();
    ASSERT_TRUE(daemon_.start());
  }

  // As OpenSM does when it writes to a port.
  void write_plugins_tables(PortId port) {
    testing::FakePort& held = devices_.ports[port];
    const LaneTables* kept =
        daemon_.plugin_tables ? daemon_.plugin_tables->find(key_of(whole_.fabric, port)) : nullptr;
    if (kept == nullptr) return;
    held.low = kept->low;
    held.high = kept->high;
    for (std::size_t input = 0; input < held.maps.size(); ++input) held.maps[input] = kept->map_from(input);
  }

  void flap(PortId port) {
    const PortId peer = whole_.fabric[port].peer;
    const bool host = !whole_.fabric.node_of(peer).is_switch();
    const bool up = unplugged_.erase(std::min(port, peer)) > 0;
    if (!up) unplugged_.insert(std::min(port, peer));
    if (host) devices_.node_of(peer).dead = !up;
    up ? subnet_.fabric.connect(port, peer, testing::edr) : subnet_.fabric.disconnect(port);
    subnet_.routes = balanced_shortest_paths(subnet_.fabric);
    daemon_.set_subnet(subnet_);
    if (!up) return;
    for (const PortId end : {port, peer}) {
      devices_.ports[end] = first_ports_[end];
      write_plugins_tables(end);
    }
    daemon_.tell(wire::Message(wire::Rewritten{{key_of(whole_.fabric, port), key_of(whole_.fabric, peer)}}));
  }

  [[nodiscard]] std::set<Belief> after(const intent::Change& change) const {
    std::set<Belief> next;
    for (Belief belief : beliefs_) {
      if (const auto* apply = std::get_if<intent::Apply>(&change))
        belief = {apply->policy.text, true, belief.jobs};
      if (const auto* back = std::get_if<intent::Rollback>(&change)) {
        const Belief& old = generations_.at(*back->generation);
        belief = {old.policy, old.managing, belief.jobs};
      }
      if (std::holds_alternative<intent::Restore>(change)) belief.managing = false;
      if (const auto* job = std::get_if<intent::AddedTenant>(&change)) belief.jobs.insert(job->name);
      if (const auto* job = std::get_if<intent::Remove>(&change)) belief.jobs.erase(job->tenant);
      next.insert(belief);
    }
    return next;
  }

  void heard(const reconcile::Reply& reply) {
    if (!unanswered_.empty()) unanswered_.pop_front();
    if (!reply.receipt.result) return;
    const intent::Intent& intent = *reply.receipt.intent;
    std::set<Belief> next = after(reply.request.change);
    // A restore that could not be stored says so, and may not outlast a restart.
    if (std::ranges::count(intent.findings, "state-not-saved", &Finding::id) > 0 &&
        !intent.generation.managing)
      return beliefs_.merge(next);
    beliefs_ = std::move(next);
    revision_ = intent.revision;
    generations_[intent.generation.number] = {intent.generation.policy.text, intent.generation.managing};
  }

  // The first may have been carried out, though nobody heard.
  void forget_requests() {
    if (!unanswered_.empty()) beliefs_.merge(after(unanswered_.front()));
    unanswered_.clear();
  }

  bool await_confirmation() {
    return daemon_.run_until(
        [this] {
          if (!daemon_.running() || !daemon_.idle()) return false;
          const Status status = daemon_.status();
          // Guarantees that were admitted while a host was down may not fit once it is back.
          const auto passing = [](const Finding& finding) {
            return finding.severity == Severity::error && finding.id != "overbooked";
          };
          return status.confirmed && std::ranges::none_of(status.findings, passing) &&
                 !status.deployment->subnet.survey.doubtful;
        },
        minutes(10));
  }

  [[nodiscard]] std::string describe() const {
    if (!daemon_.running()) return "the daemon is not running";
    const Status status = daemon_.status();
    std::string text(to_string(status.state));
    for (const Finding& finding : status.findings) text += "; " + finding.what;
    return text;
  }

  std::mt19937 random_;
  const wire::Manager master_{.state = wire::ManagerState::master};
  const Subnet whole_ = two_leaves();
  Subnet subnet_ = whole_;
  testing::FakeDevices devices_{whole_.fabric};
  lab::MemoryDisk disk_;
  ByPort<testing::FakePort> first_ports_;
  ByNode<testing::FakeNode> first_nodes_;
  testing::Held first_;

  unsigned loss_ = 0;  // percent, as is the next
  unsigned disk_failures_ = 0;
  bool frail_ = false;
  bool stopping_ = false;
  std::set<PortId> unplugged_;

  std::set<Belief> beliefs_;  // several where a reply was lost
  std::map<std::uint64_t, Belief> generations_;
  std::deque<intent::Change> unanswered_;
  intent::Revision revision_ = 0;

  lab::VirtualDaemon daemon_{{.policy_file = "/policy.yaml"}, disk_, devices_};
};

TEST(Simulation, OnceFaultsStopTheDevicesHoldWhatWasAcknowledgedAndCanBeRestored) {
  unsigned first = 1;
  unsigned last = 100;
  if (const char* seeds = std::getenv("IBSHARE_SEEDS")) {
    std::istringstream range(seeds);
    range >> first;
    range.ignore() >> last;
  }
  for (unsigned seed = first; seed <= last; ++seed) {
    SCOPED_TRACE(fmt::format("IBSHARE_SEEDS={0}-{0}", seed));
    World world(seed);
    world.play();
    world.stop_faults();
    ASSERT_NO_FATAL_FAILURE(world.expect_the_plan());
    ASSERT_NO_FATAL_FAILURE(world.expect_the_first_bytes());
  }
}

}  // namespace
}  // namespace ibshare::service
