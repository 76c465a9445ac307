// The control loop on fat trees. The argument is the number of hosts.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "apply/writer.hpp"
#include "collect/collector.hpp"
#include "control/controller.hpp"
#include "discover/probe.hpp"
#include "policy/members.hpp"
#include "tests/benchmarks/large_trees.hpp"
#include "tests/devices/lab_fabric.hpp"
#include "tests/fake_devices/fake_devices.hpp"

namespace ibshare {
namespace {

using namespace std::chrono_literals;

constexpr Duration period = 500ms;

// Every host sends to another of its tenant. Flows that meet on one of 100 links fill it and are marked
// there; the others send 2 Gb/s. The rates ignore the settings.
class SteadyTraffic {
 public:
  SteadyTraffic(const Subnet& subnet, const policy::Membership& members) : fabric_(subnet.fabric) {
    std::map<PortId, std::vector<std::size_t>> crossing;
    std::size_t tenant = 0;
    for (const std::vector<PortId>& ports : members.ports) {
      // With one stride for all, good routes keep nearly every flow apart.
      const std::size_t stride = 1 + tenant++ % 7;
      for (std::size_t i = 0; i < ports.size(); ++i) {
        const Lid to = fabric_[ports[(i + stride) % ports.size()]].lid;
        flows_.push_back({trace(fabric_, subnet.routes, ports[i], to), to});
        for (const PortId hop : flows_.back().path) crossing[hop].push_back(flows_.size() - 1);
      }
    }
    for (const auto& [port, flows] : crossing) {
      const bool taken = std::ranges::any_of(flows, [&](std::size_t i) { return flows_[i].root != no_port; });
      if (flows.size() < 2 || taken || hot_links == 100) continue;
      ++hot_links;
      for (const std::size_t i : flows) flows_[i] = {flows_[i].path, flows_[i].to, 98.0 / flows.size(), port};
    }
  }

  void run_one_period(testing::FakeDevices& devices) {
    devices.time += period;
    devices.seen.clear();
    const double elapsed = seconds(devices.time - std::exchange(last_, devices.time));
    for (testing::FakeNode& node : devices.nodes) node.log.clear();
    for (const Stream& flow : flows_) {
      const auto words = static_cast<std::uint64_t>(flow.rate * 1e9 / 32 * elapsed);
      for (const PortId hop : flow.path) {
        devices.ports[hop].xmit_words += words;
        devices.ports[hop].xmit_packets += words * 4 / full_packet_bytes;
        devices.ports[fabric_[hop].peer].rcv_words += words;
      }
      if (flow.root == no_port) continue;
      testing::FakeNode& node = devices.node_of(flow.root);
      node.marking.set(fabric_[flow.root].number);
      if (node.log.size() < 15) node.log.push_back({{fabric_[flow.path.front()].lid, flow.to}, ++stamp_});
    }
  }

  int hot_links = 0;

 private:
  struct Stream {
    std::vector<PortId> path;
    Lid to{};
    Gbps rate = 2;
    PortId root = no_port;
  };

  const Fabric& fabric_;
  std::vector<Stream> flows_;
  TimePoint last_{};
  unsigned stamp_ = 0;
};

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// The processor time of the daemon's part of a period: the controller's step, and the writer's diff and Sets.
// Devices answer at once. The collector runs in OpenSM's process and is listed apart.
void measure_step(benchmark::State& state, bool served) {
  const Subnet& subnet = tree_of(state.range(0));
  policy::Policy policy = scattered_tenants(subnet.fabric);
  if (served) {
    policy::Tenant storage{.name = "storage", .serves = {{"*"}}, .min_share = 0.2};
    const std::vector<PortId> hosts = subnet.fabric.host_ports();
    for (const PortId port : std::span(hosts).first(32))
      storage.members.push_back({std::string(subnet.fabric.node_of(port).host_name())});
    policy.tenants.push_back(std::move(storage));
  }
  const policy::Membership members = policy::match_members(policy, subnet.fabric);
  control::Controller controller(std::make_shared<const Deployment>(
      plan::deploy(std::make_shared<const Subnet>(subnet), policy).value()));
  testing::FakeDevices devices(subnet.fabric);
  for (testing::FakeNode& node : devices.nodes) node = {.latency = {}, .optimised_sl2vl = true};
  mad::Engine engine(devices, {.max_rate = 0});
  collect::Collector collector(engine);
  collector.set_fabric(subnet.fabric);
  apply::Writer writer(engine);
  writer.set_fabric(subnet.fabric, discover::Prober(engine).probe(subnet.fabric));
  SteadyTraffic traffic(subnet, members);

  benchmark::UserCounters totals;
  const auto step = [&] {
    traffic.run_one_period(devices);
    const double start = processor_seconds();
    const Sweep sweep = collector.sweep(controller.watch_list());
    const double swept = processor_seconds();
    totals["sweep_ms"].value += 1e3 * (swept - start);
    totals["sweep_mads"].value += devices.seen.size();
    controller.step(sweep);
    totals["sets"].value += writer.sync(*controller.settings()).sets;
    return processor_seconds() - swept;
  };
  for (int i = 0; i < 8; ++i) step();
  totals.clear();
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(step());
  for (const auto& [name, total] : totals)
    state.counters[name] = {total.value, benchmark::Counter::kAvgIterations};
  state.counters["hot_links"] = traffic.hot_links;
  state.counters["roots_found"] = controller.report()->roots.size();
}

void control_step(benchmark::State& state) { measure_step(state, false); }
// The worst for attribution: every host is served, the servers are in jobs too, and no SL tells them apart.
void served_step(benchmark::State& state) { measure_step(state, true); }
BENCHMARK(served_step)->Arg(11664)->UseManualTime()->Iterations(20)->Unit(benchmark::kMillisecond);
BENCHMARK(control_step)
    ->Arg(648)
    ->Arg(3456)
    ->Arg(11664)
    ->UseManualTime()
    ->Iterations(20)
    ->Unit(benchmark::kMillisecond);

// The lab's virtual time for one sweep of a quiet 648-host tree, by each agent's latency in microseconds
// and the number of dead switches. A device serves one MAD at a time.
void sweep_with_slow_agents(benchmark::State& state) {
  const Subnet& subnet = tree_of(648);
  testing::LabFabric lab(subnet);
  lab.agents.faults().latency = std::chrono::microseconds(state.range(0));
  mad::Engine engine(lab.transport);
  collect::Collector collector(engine);
  collector.set_fabric(subnet.fabric);
  const auto sweep = [&] {
    const TimePoint start = lab.transport.now() + period;
    lab.transport.wait_until(start);
    return seconds(collector.sweep({}).at - start);
  };
  sweep();
  for (int i = 0; i < state.range(1); ++i) lab.agents.faults().dead.insert(subnet.fabric.switches().at(i));
  state.counters["first_ms"] = 1e3 * sweep();
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(sweep());
}
BENCHMARK(sweep_with_slow_agents)
    ->ArgsProduct({{200, 2000}, {0, 5}})
    ->UseManualTime()
    ->Iterations(20)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ibshare
