#include "estimate/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "plan/tenant_tree.hpp"
#include "plan/ways.hpp"

namespace ibshare::estimate {
namespace {

class FlowEstimator {
 public:
  FlowEstimator(const Deployment& model, const Readings& readings, const Sightings& sightings)
      : model_(model),
        fabric_(model.subnet.fabric),
        readings_(readings),
        sightings_(sightings),
        unexplained_(fabric_.ports().size()),
        room_(fabric_.ports().size(), plan::unlimited) {}

  std::vector<Flow> run() && {
    for (const PortId port : model_.members.tenants.ids()) {
      if (model_.members.tenants[port].empty()) continue;
      unexplained_[port] = readings_.rcv(port);
      if (readings_.xmit(port).value_or(0) >= idle_gbps) add_flows_of(port);
    }
    follow_sightings();
    ByTenant<std::vector<Flow*>> unplaced(model_.policy.tenants.size());
    for (Flow& flow : flows_) {
      if (unplaced_rate(flow) > 0.2 * flow.gbps) unplaced[flow.tenant].push_back(&flow);
    }
    for (const TenantId tenant : unplaced.ids()) {
      if (!unplaced[tenant].empty()) match_equal_rates(tenant, unplaced[tenant]);
    }
    measure_room();
    for (const TenantId tenant : unplaced.ids()) {
      if (!unplaced[tenant].empty()) spread(tenant, unplaced[tenant]);
    }
    for (Flow& flow : flows_) {
      scale_hops(flow);
      std::ranges::sort(flow.destinations, std::greater{},
                        [](const auto& to) { return std::pair(to.gbps, to.port); });
    }
    return std::move(flows_);
  }

 private:
  static Gbps unplaced_rate(const Flow& flow) {
    Gbps rest = flow.gbps;
    for (const Flow::Destination& destination : flow.destinations) rest -= destination.gbps;
    return rest;
  }

  void add_flows_of(PortId port) {
    const std::vector<TenantId>& tenants = model_.members.tenants[port];
    const Gbps total = *readings_.xmit(port);
    const auto* by_sl = readings_.by_sl(port);
    SlSet sls;
    if (by_sl != nullptr) {
      for (std::size_t sl = 0; sl < sl_count; ++sl) sls[sl] = (*by_sl)[sl] > std::max(idle_gbps, total / 100);
    } else if (const auto* seen = sightings_.of(port)) {
      sls = seen->sls;
    }
    if (tenants.size() == 1) {
      flows_.push_back({port, tenants.front(), total, sls});
      return;
    }

    // The SL tells a shared port's tenants apart. Failing that, what each tenant's other ports receive does.
    std::vector<double> parts;
    const auto sl_of = [&](TenantId tenant) { return raw(model_.plan.tenants[tenant].sl); };
    const auto sum = [&] { return std::accumulate(parts.begin(), parts.end(), 0.0); };
    if (by_sl != nullptr) {
      for (const TenantId tenant : tenants) parts.push_back((*by_sl)[sl_of(tenant)]);
    }
    if (sum() < 0.9 * total) {
      parts.clear();
      for (const TenantId tenant : tenants) parts.push_back(received_by_own_ports(tenant) + idle_gbps / 1000);
    }
    const double whole = sum();
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      const Gbps rate = total * parts[i] / whole;
      if (rate >= idle_gbps) flows_.push_back({port, tenants[i], rate, sls & SlSet().set(sl_of(tenants[i]))});
    }
  }

  Gbps received_by_own_ports(TenantId tenant) {
    const auto [entry, fresh] = received_.try_emplace(tenant, 0);
    if (!fresh) return entry->second;
    for (const PortId port : model_.members.ports[tenant]) {
      if (model_.members.tenants[port].size() == 1) entry->second += readings_.rcv(port);
    }
    return entry->second;
  }

  [[nodiscard]] bool may_reach(const Flow& flow, PortId destination) const {
    return model_.members.tenants[flow.port].size() == 1 ||
           std::ranges::binary_search(model_.members.ports[flow.tenant], destination);
  }

  void follow_sightings() {
    std::map<PortId, Gbps> claimed;
    for (Flow& flow : flows_) {
      const auto* seen = sightings_.of(flow.port);
      if (seen == nullptr) continue;
      double total = 0;
      for (const auto& [port, frequency] : seen->destinations) total += may_reach(flow, port) ? frequency : 0;
      for (const auto& [port, frequency] : seen->destinations) {
        if (!may_reach(flow, port)) continue;
        flow.destinations.push_back({port, flow.gbps * frequency / total});
        claimed[port] += flow.destinations.back().gbps;
      }
    }
    // The logs show only traffic that met congestion. What a receiver did not get went somewhere else.
    for (Flow& flow : flows_) {
      for (Flow::Destination& destination : flow.destinations) {
        if (readings_.fresh(destination.port) && readings_.fresh(flow.port)) {
          destination.gbps *= std::min(1.0, readings_.rcv(destination.port) / claimed[destination.port]);
        }
        unexplained_[destination.port] -= destination.gbps;
      }
    }
  }

  // The tenant's ports that receive something not yet accounted for. A nested tenant with none may be
  // talking to the rest of its family.
  [[nodiscard]] std::vector<PortId> open_receivers(TenantId tenant) const {
    std::vector<PortId> open;
    for (const TenantId scope : {tenant, plan::outermost(model_.policy, tenant)}) {
      for (const PortId port : model_.members.ports[scope]) {
        if (unexplained_[port] > std::max(idle_gbps / 2, readings_.rcv(port) / 200)) open.push_back(port);
      }
      if (!open.empty()) break;
    }
    return open;
  }

  // Throttled senders' rates all differ a little, so a receiver of just the same rate is the other end,
  // unless several are equally close.
  void match_equal_rates(TenantId tenant, std::vector<Flow*>& flows) {
    constexpr double same = 0.01;
    std::vector<std::pair<Gbps, PortId>> receivers;
    for (const PortId port : open_receivers(tenant)) receivers.emplace_back(unexplained_[port], port);
    std::ranges::sort(receivers);
    std::vector<std::pair<double, PortId>> near;
    std::erase_if(flows, [&](Flow* flow) {
      if (!flow->destinations.empty()) return false;
      const auto at =
          std::ranges::lower_bound(receivers, std::pair(flow->gbps, PortId{})) - receivers.begin();
      near.clear();
      for (auto i = std::max<std::ptrdiff_t>(at - 3, 0); i < std::min(at + 3, std::ssize(receivers)); ++i) {
        const auto& [rate, port] = receivers[static_cast<std::size_t>(i)];
        if (port != flow->port) near.emplace_back(std::abs(rate / flow->gbps - 1), port);
      }
      std::ranges::sort(near);
      if (near.empty() || near[0].first > same || unexplained_[near[0].second] < flow->gbps / 2) return false;
      if (near.size() > 1 && near[1].first < 3 * near[0].first + same / 10) return false;
      flow->destinations.push_back({near[0].second, flow->gbps});
      unexplained_[near[0].second] -= flow->gbps;
      return true;
    });
  }

  // A hop's fraction holds its rate until scale_hops().
  static void add_hop(std::vector<Flow::Hop>& hops, Flow::Hop hop) {
    const auto known = std::ranges::find(hops, hop.port, &Flow::Hop::port);
    if (known == hops.end()) {
      hops.push_back(hop);
    } else {
      known->fraction += hop.fraction;
    }
  }

  static void add_route(std::vector<Flow::Hop>& hops, std::span<const PortId> route, Gbps rate) {
    for (std::size_t depth = 1; depth < route.size(); ++depth)
      add_hop(hops, {route[depth], rate, static_cast<int>(depth)});
  }

  // Adaptive routing is taken to spread a flow evenly. Among thousands of flows, one way of each will do.
  [[nodiscard]] unsigned ways() const { return model_.paths && flows_.size() <= 500 ? plan::even_ways : 1; }

  // Valid until the next call.
  std::span<const PortId> route(PortId from, PortId to, unsigned way) {
    route_.clear();
    const auto add = [&](PortId port) { route_.push_back(port); };
    if (!plan::follow_way(model_, from, to, way, add)) route_.clear();
    return route_;
  }

  // Traces the flows placed so far, and takes them off what each switch port was measured to carry.
  void measure_room() {
    for (const PortId port : readings_.read_now()) {
      if (readings_.fresh(port) && fabric_.node_of(port).is_switch()) room_[port] = *readings_.xmit(port);
    }
    for (Flow& flow : flows_) {
      flow.hops.reserve(16);
      flow.hops.push_back({flow.port});
      for (const Flow::Destination& to : flow.destinations) {
        for (unsigned way = 0; to.gbps > 0 && way < ways(); ++way)
          add_route(flow.hops, route(flow.port, to.port, way), to.gbps / ways());
      }
      for (const Flow::Hop& hop : std::span(flow.hops).subspan(1)) room_[hop.port] -= hop.fraction;
    }
  }

  // A few receivers stand for all, picked at even steps through their cumulative rates, so that the work does
  // not grow with the square of a tenant's size. The picks' rates are only relative.
  void pick_receivers(PortId sender, std::span<const PortId> receivers, std::span<const Gbps> cumulative,
                      std::vector<Flow::Destination>& picks) const {
    const std::size_t samples = flows_.size() > 2000 ? 3 : 8;
    picks.clear();
    if (receivers.size() <= samples) {
      for (const PortId port : receivers) picks.push_back({port, unexplained_[port]});
    } else {
      const double phase = std::fmod(raw(sender) * 0.6180339887, 1.0);
      for (std::size_t i = 0; i < samples; ++i) {
        const Gbps at = cumulative.back() * (static_cast<double>(i) + phase) / static_cast<double>(samples);
        const auto index = std::ranges::lower_bound(cumulative, at) - cumulative.begin();
        picks.push_back({receivers[static_cast<std::size_t>(index)], 1});
      }
    }
    std::erase_if(picks, [&](const Flow::Destination& pick) { return pick.port == sender; });
  }

  // A guess must not put traffic on a link whose load the known flows already explain.
  void spread(TenantId tenant, const std::vector<Flow*>& flows) {
    const std::vector<PortId> receivers = open_receivers(tenant);
    std::vector<Gbps> cumulative;
    cumulative.reserve(receivers.size());
    Gbps total = 0;
    for (const PortId port : receivers) cumulative.push_back(total += unexplained_[port]);
    std::vector<Flow::Hop> hops;
    std::vector<Flow::Destination> picks;
    for (Flow* flow : flows) {
      const Gbps rest = unplaced_rate(*flow);
      pick_receivers(flow->port, receivers, cumulative, picks);
      flow->guessed = picks.size() > 1;
      flow->destinations.reserve(flow->destinations.size() + picks.size());
      Gbps possible = 0;
      Gbps likely = 0;
      hops.clear();
      for (Flow::Destination& pick : picks) {
        const std::span<const PortId> path = route(flow->port, pick.port, 0);
        double fit = 1;
        for (const PortId port : path)
          fit = std::min(fit, std::max(0.0, room_[port]) * ways() / std::min(rest, unexplained_[pick.port]));
        possible += pick.gbps;
        likely += pick.gbps *= fit * fit * fit;
        for (unsigned way = 0; pick.gbps > 0 && way < ways(); ++way)
          add_route(hops, way == 0 ? path : route(flow->port, pick.port, way), pick.gbps / ways());
      }
      const double scale = rest / std::max(likely, possible / 8);
      for (const Flow::Destination& pick : picks) {
        if (pick.gbps * scale <= rest / 100) continue;
        auto known = std::ranges::find(flow->destinations, pick.port, &Flow::Destination::port);
        if (known == flow->destinations.end()) known = flow->destinations.insert(known, {pick.port, 0});
        known->gbps += pick.gbps * scale;
      }
      for (const Flow::Hop& hop : hops) add_hop(flow->hops, {hop.port, hop.fraction * scale, hop.depth});
    }
  }

  // A little left unplaced is skew between readings. More went where nothing is known.
  static void scale_hops(Flow& flow) {
    const Gbps placed = std::max(flow.gbps - unplaced_rate(flow), 0.8 * flow.gbps);
    for (Flow::Hop& hop : std::span(flow.hops).subspan(1)) hop.fraction /= placed;
  }

  const Deployment& model_;
  const Fabric& fabric_;
  const Readings& readings_;
  const Sightings& sightings_;
  ByPort<Gbps> unexplained_;  // received, and not yet put down to a sender
  ByPort<Gbps> room_;         // carried, and not yet put down to a flow; unlimited where not measured
  std::vector<PortId> route_;
  std::map<TenantId, Gbps> received_;
  std::vector<Flow> flows_;
};

}  // namespace

std::vector<Flow> estimate_flows(const Deployment& model, const Readings& readings,
                                 const Sightings& sightings) {
  return FlowEstimator(model, readings, sightings).run();
}

void carry_flows(const Renumbering& ids, std::vector<Flow>& flows) {
  for (Flow& flow : flows) {
    const std::vector<TenantId>& tenants = ids.after.members.tenants[flow.port];
    const auto kept = std::ranges::find(tenants, ids(flow.tenant));
    if (kept == tenants.end()) flow.sls.reset();
    flow.tenant = kept != tenants.end() ? *kept : tenants.front();
  }
  if (!std::ranges::is_sorted(flows, {}, &Flow::key)) std::ranges::sort(flows, {}, &Flow::key);
  flows.erase(std::ranges::unique(flows, {}, &Flow::key).begin(), flows.end());
}

}  // namespace ibshare::estimate
