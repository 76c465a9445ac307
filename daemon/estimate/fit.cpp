#include "estimate/fit.hpp"

#include <algorithm>
#include <cmath>

#include "estimate/bundles.hpp"
#include "fabric/follow_route.hpp"

namespace ibshare::estimate {
namespace {

class Fit {
 public:
  Fit(const Deployment& model, const Readings& readings, std::span<Flow> flows)
      : model_(model),
        fabric_(model.subnet.fabric),
        readings_(readings),
        flows_(flows),
        counter_of_(fabric_.ports().size(), unseen),
        elsewhere_(flows.size()) {}

  void run() {
    for (std::size_t index = 0; index < flows_.size(); ++index) start(index);
    // About two million steps, however large the fabric.
    const std::size_t rounds = std::clamp<std::size_t>(2'000'000 / (crossings_.size() + 1), 3, 80);
    for (std::size_t round = 0; round < rounds && compare(); ++round) correct();
    std::size_t path = 0;
    for (std::size_t index = 0; index < flows_.size(); ++index)
      finish(flows_[index], elsewhere_[index], path);
  }

 private:
  static constexpr std::uint32_t unseen = 0xffffffff;

  struct Counter {
    Gbps measured = 0;
    Gbps estimated = 0;
    double pull = 0;  // by how much the traffic across it should change; -1 is to nothing
  };
  struct Crossing {
    Flow::Hop hop;
    std::uint32_t counter = 0;
  };

  void cross(Flow::Hop hop) {
    std::uint32_t& counter = counter_of_[hop.port];
    if (counter == unseen) {
      const PortId peer = fabric_[hop.port].peer;
      const bool host_read = readings_.fresh(peer) && !fabric_.node_of(peer).is_switch();
      const auto gbps = host_read ? readings_.rcv(peer) : read_bundle(model_, readings_, hop.port).gbps;
      counter = gbps ? counters_.size() : 0;
      if (gbps) counters_.push_back({*gbps});
    }
    crossings_.push_back({hop, counter});
  }

  // Adaptive routing is taken to divide evenly at each switch. One switch stands for those of its bundle.
  void spread(NodeId node, PortId last, double fraction, int depth) {
    if (node == fabric_[last].node) return cross({last, fraction, depth});
    const std::size_t first = steps_.size();
    double count = 0;
    model_.paths->for_each_step(node, fabric_[last].node, [&](PortId port) {
      const PortId bundle = bundle_of(model_, port);
      auto step = std::ranges::find(steps_.begin() + first, steps_.end(), bundle, &Step::bundle);
      if (step == steps_.end()) step = steps_.insert(step, {bundle, fabric_[fabric_[port].peer].node});
      ++step->count;
      ++count;
    });
    for (; steps_.size() > first; steps_.pop_back()) {
      const Step step = steps_.back();
      cross({step.bundle, fraction * step.count / count, depth});
      spread(step.next, last, fraction * step.count / count, depth + 1);
    }
  }

  void trace(PortId from, PortId to) {
    const std::size_t first = crossings_.size();
    const bool linked = fabric_[from].linked() && fabric_[to].linked();
    if (model_.paths && linked && fabric_.node_of(fabric_[from].peer).is_switch()) {
      spread(fabric_[fabric_[from].peer].node, fabric_[to].peer, 1, 1);
    } else {
      int depth = 0;
      const auto visit = [&](PortId port) {
        if (depth++ > 0) cross({port, 1, depth - 1});
      };
      if (!follow_route(fabric_, model_.subnet.routes, from, fabric_.lid_of(to), visit))
        crossings_.resize(first);
    }
    path_starts_.push_back(crossings_.size());
  }

  [[nodiscard]] std::span<const Crossing> crossings(std::size_t path) const {
    return {crossings_.data() + path_starts_[path], crossings_.data() + path_starts_[path + 1]};
  }

  // A sliver goes to no known place. It grows only where the counters leave no room for the rest.
  void start(std::size_t index) {
    for (const Flow::Destination& to : flows_[index].destinations) {
      trace(flows_[index].port, to.port);
      elsewhere_[index] += to.gbps / 1000;
    }
    normalise(index);
  }

  void normalise(std::size_t index) {
    Flow& flow = flows_[index];
    Gbps sum = elsewhere_[index];
    for (const Flow::Destination& to : flow.destinations) sum += to.gbps;
    if (sum <= 0) return;
    elsewhere_[index] *= flow.gbps / sum;
    for (Flow::Destination& to : flow.destinations) to.gbps *= flow.gbps / sum;
  }

  // False once the counters are met.
  bool compare() {
    std::size_t path = 0;
    for (const Flow& flow : flows_) {
      for (const Flow::Destination& to : flow.destinations) {
        for (const Crossing& crossing : crossings(path++))
          counters_[crossing.counter].estimated += to.gbps * crossing.hop.fraction;
      }
    }
    bool missed = false;
    for (Counter& counter : std::span(counters_).subspan(1)) {
      // A path has up to five counters, which may all pull the same way, so each corrects a third.
      const double ratio = (counter.measured + idle_gbps / 10) / (counter.estimated + idle_gbps / 10);
      counter = {.measured = counter.measured, .pull = std::cbrt(std::min(ratio, 8.0)) - 1};
      missed |= std::abs(counter.pull) > 0.001;
    }
    return missed;
  }

  void correct() {
    std::size_t path = 0;
    for (std::size_t index = 0; index < flows_.size(); ++index) {
      for (Flow::Destination& to : flows_[index].destinations) {
        for (const Crossing& crossing : crossings(path++))
          to.gbps *= 1 + crossing.hop.fraction * counters_[crossing.counter].pull;
      }
      normalise(index);
    }
  }

  void finish(Flow& flow, Gbps elsewhere, std::size_t& path) const {
    Gbps least = flow.gbps / static_cast<double>(20 * flow.destinations.size());
    // Of several twins only one is the partner, so what the counters have made unlikely is false.
    if (!flow.guessed) {
      const Gbps likeliest = std::ranges::max(flow.destinations, {}, &Flow::Destination::gbps).gbps;
      least = elsewhere > flow.gbps / 2 ? flow.gbps : likeliest / 3;
    }
    flow.hops.reserve(16);
    flow.hops.push_back({flow.port});
    Gbps placed = 0;
    for (const Flow::Destination& to : flow.destinations) {
      const std::span<const Crossing> route = crossings(path++);
      if (to.gbps < least) continue;
      placed += to.gbps;
      for (const Crossing& crossing : route) {
        auto hop = std::ranges::find(flow.hops, crossing.hop.port, &Flow::Hop::port);
        if (hop == flow.hops.end()) hop = flow.hops.insert(hop, {crossing.hop.port, 0, crossing.hop.depth});
        hop->fraction += crossing.hop.fraction * to.gbps;
      }
    }
    // A little left unplaced is skew between readings. More went where nothing is known.
    for (Flow::Hop& hop : std::span(flow.hops).subspan(1)) hop.fraction /= std::max(placed, 0.8 * flow.gbps);
    std::erase_if(flow.destinations, [&](const Flow::Destination& to) { return to.gbps < least; });
    std::ranges::sort(flow.destinations, std::greater{},
                      [](const Flow::Destination& to) { return std::pair(to.gbps, to.port); });
    flow.guessed = flow.destinations.size() > 1 && flow.destinations.front().gbps < 0.9 * placed;
  }

  struct Step {
    PortId bundle{};
    NodeId next{};
    int count = 0;
  };

  const Deployment& model_;
  const Fabric& fabric_;
  const Readings& readings_;
  std::span<Flow> flows_;
  std::vector<Counter> counters_{Counter{}};  // the first, which never pulls, is for links that were not read
  ByPort<std::uint32_t> counter_of_;
  std::vector<Crossing> crossings_;  // of each destination of each flow in turn
  std::vector<std::size_t> path_starts_{0};
  std::vector<Gbps> elsewhere_;  // by flow
  std::vector<Step> steps_;      // a stack
};

}  // namespace

void fit_to_counters(const Deployment& model, const Readings& readings, std::span<Flow> flows) {
  Fit(model, readings, flows).run();
}

}  // namespace ibshare::estimate
