#include "lab/runner/workload.hpp"

#include <algorithm>
#include <map>

#include "plan/allocation.hpp"

namespace ibshare::lab {
namespace {

// A link counts as overloaded from here, which leaves room for what balancing has not evened out.
constexpr double overloaded = 1.02;
// An all-to-all is cut down to about this many streams, but leaves each sender at least `least_peers`.
constexpr std::size_t all_to_all_streams = 1 << 17;
constexpr std::size_t least_peers = 16;
// More than any budget of a minute has room for.
constexpr std::size_t most_candidates = 512;

Gbps offered_by(const Stream& stream, const Fabric& fabric) {
  return fabric[stream.pair.from].link.gbps() / stream.peers;
}

// What is offered to a link if no other holds anyone back.
struct Offer {
  double load = 0;  // as a multiple of its rate
  std::vector<TenantId> tenants;

  [[nodiscard]] bool contended() const { return load > overloaded && tenants.size() > 1; }
};

// Also balances the ways for this workload.
ByPort<Offer> offers_of(const Workload& workload, const Fabric& fabric, Ways& ways) {
  std::vector<Ways::Demand> demands;
  for (const Stream& stream : workload) demands.push_back({stream.pair, offered_by(stream, fabric)});
  ways.balance(demands);
  ByPort<Offer> offers(fabric.ports().size());
  for (const Stream& stream : workload) {
    const Gbps offered = offered_by(stream, fabric);
    for (const auto [link, fraction] : ways.between(stream.pair)) {
      Offer& offer = offers[link];
      offer.load += fraction * offered / fabric[link].link.gbps();
      if (offer.tenants.empty() || offer.tenants.back() != stream.tenant)
        offer.tenants.push_back(stream.tenant);
    }
  }
  return offers;
}

// Each tenant's fullest link, then each one's second, and so on.
std::vector<PortId> candidate_links(const ByPort<Offer>& offers, bool contended_only) {
  std::vector<PortId> links;
  for (const PortId link : offers.ids()) {
    if (contended_only ? offers[link].contended() : offers[link].load > 0) links.push_back(link);
  }
  std::ranges::stable_sort(links, std::greater(), [&](PortId link) { return offers[link].load; });
  std::map<TenantId, std::size_t> fuller;
  ByPort<std::size_t> ranks(offers.size(), SIZE_MAX);
  for (const PortId link : links) {
    for (const TenantId tenant : offers[link].tenants) ranks[link] = std::min(ranks[link], fuller[tenant]++);
  }
  std::ranges::stable_sort(links, {}, [&](PortId link) { return ranks[link]; });
  links.resize(std::min(links.size(), most_candidates));
  return links;
}

}  // namespace

Workload draw_workload(const Deployment& deployment, Pattern pattern, std::uint64_t seed) {
  const policy::Membership& members = deployment.members;
  const std::size_t most_peers =
      std::max(least_peers, all_to_all_streams / (deployment.hosts->ports().size() + 1));
  Random random(seed);
  Workload workload;
  for (const TenantId tenant : deployment.policy.tenants.ids()) {
    std::vector<PortId> own = members.ports[tenant];
    std::erase_if(own, [&](PortId port) { return std::ranges::count(members.tenants[port], tenant) == 0; });
    if (own.empty()) continue;
    std::vector<PortId> served = members.served[tenant];
    shuffle(own, random);
    shuffle(served, random);
    const auto sharers = [&](PortId port) { return members.senders(port).size(); };
    const auto before = [&](PortId a, PortId b) {
      // Tenants that share several ports all choose the same.
      return sharers(a) != sharers(b) ? sharers(a) > sharers(b) : sharers(a) > 1 && a < b;
    };
    if (pattern == Pattern::incast) std::iter_swap(own.begin(), std::ranges::min_element(own, before));

    const auto send = [&](PortId from, const std::vector<PortId>& receivers) {
      for (const PortId to : receivers)
        workload.push_back({tenant, {from, to}, static_cast<std::uint32_t>(receivers.size())});
    };
    if (served.empty()) {
      for (std::size_t i = 0; i < own.size(); ++i) send(own[i], receivers_of(pattern, own, i, most_peers));
    } else if (pattern == Pattern::incast) {
      for (const PortId client : served) send(client, {own.front()});
    } else {
      // Each server answers the next few clients.
      const auto count =
          static_cast<std::ptrdiff_t>(std::min(pattern == Pattern::ring ? 1 : most_peers, served.size()));
      for (const PortId server : own) {
        send(server, {served.begin(), served.begin() + count});
        std::ranges::rotate(served, served.begin() + count);
      }
    }
  }
  return workload;
}

Part contended_part(const Workload& workload, const Fabric& fabric, Ways& ways, Gbps budget) {
  const ByPort<Offer> offers = offers_of(workload, fabric, ways);
  Part part{.contended = static_cast<std::size_t>(std::ranges::count_if(offers, &Offer::contended))};
  const std::vector<PortId> candidates = candidate_links(offers, part.contended > 0);
  std::vector<std::vector<std::size_t>> crossing(candidates.size());
  ByPort<std::vector<std::size_t>*> crossing_at(offers.size());
  for (std::size_t i = 0; i < candidates.size(); ++i) crossing_at[candidates[i]] = &crossing[i];

  // A stream is taken to be slowed by as much as the fullest of its simulated links is overloaded.
  std::vector<Gbps> full_cost(workload.size());
  Gbps whole = 0;
  for (std::size_t i = 0; i < workload.size(); ++i) {
    double fullest = 1;
    for (const auto [link, fraction] : ways.between(workload[i].pair)) {
      full_cost[i] += fraction * offered_by(workload[i], fabric);
      fullest = std::max(fullest, offers[link].load);
      if (crossing_at[link] != nullptr) crossing_at[link]->push_back(i);
    }
    whole += full_cost[i] / fullest;
    part.unrouted += full_cost[i] == 0 ? 1 : 0;
  }

  std::vector<bool> taken(workload.size(), whole <= budget);
  const auto cost_of = [&](PortId link) {
    Gbps cost = 0;
    for (const std::size_t i : *crossing_at[link]) cost += taken[i] ? 0 : full_cost[i];
    return cost / std::max(1.0, offers[link].load);
  };
  if (whole > budget) {
    budget = std::max(budget, cost_of(std::ranges::min(candidates, {}, cost_of)));
    for (const PortId link : candidates) {
      const Gbps cost = cost_of(link);
      if (cost > budget) continue;
      budget -= cost;
      part.links.push_back(link);
      for (const std::size_t i : *crossing_at[link]) taken[i] = true;
    }
  }
  for (std::size_t i = 0; i < workload.size(); ++i) {
    if (taken[i] && full_cost[i] > 0) part.streams.push_back(workload[i]);
  }
  part.divided = std::ranges::any_of(offers_of(part.streams, fabric, ways), &Offer::contended);
  return part;
}

ByTenant<Gbps> asked_rates(const Workload& workload, const Deployment& deployment, Ways& ways) {
  const Fabric& fabric = deployment.subnet.fabric;
  const policy::Policy& policy = deployment.policy;
  // Only an overloaded link can hold anyone back. A tenant's `max` is one more link, which all its ports
  // cross.
  std::vector<plan::SharedLink> links;
  const ByPort<Offer> offers = offers_of(workload, fabric, ways);
  ByPort<std::size_t> index(offers.size());
  for (const PortId link : offers.ids()) {
    if (offers[link].load <= overloaded) continue;
    index[link] = links.size();
    links.push_back({fabric[link].link.gbps(), [planned = deployment.plan.links[link]](TenantId tenant) {
                       const plan::Claim* claim = planned->find(tenant);
                       return claim != nullptr ? claim->guarantee : 0;
                     }});
  }
  ByTenant<std::vector<plan::Sender::Use>> caps(policy.tenants.size());
  for (const TenantId id : policy.tenants.ids()) {
    const policy::Tenant& tenant = policy.tenants[id];
    if (tenant.parent) caps[id] = caps[*tenant.parent];
    if (!tenant.max) continue;
    caps[id].push_back({links.size()});
    links.push_back({*tenant.max, [](TenantId) { return 0.0; }});
  }

  std::vector<plan::Sender> senders;
  for (const std::span<const Stream> streams : by_sender(workload)) {
    const TenantId tenant = streams.front().tenant;
    const auto count = static_cast<double>(streams.size());
    std::map<PortId, double> fractions;
    for (const Stream& stream : streams) {
      for (const auto [link, fraction] : ways.between(stream.pair)) {
        if (offers[link].load > overloaded && fraction > 1e-9) fractions[link] += fraction / count;
      }
    }
    const Gbps demand = std::min(count * offered_by(streams.front(), fabric), plan::cap_of(policy, tenant));
    senders.push_back({tenant, demand, caps[tenant]});
    for (const auto& [link, fraction] : fractions) senders.back().uses.push_back({index[link], fraction});
  }
  ByTenant<Gbps> rates(policy.tenants.size());
  const std::vector<plan::Grant> grants = plan::allocate(policy, links, senders);
  for (std::size_t i = 0; i < grants.size(); ++i) rates[senders[i].tenant] += grants[i].rate;
  return rates;
}

std::vector<std::span<const Stream>> by_sender(const Workload& workload) {
  std::vector<std::span<const Stream>> senders;
  for (auto first = workload.begin(); first != workload.end();) {
    const auto end = std::find_if(first, workload.end(), [&](const Stream& stream) {
      return stream.tenant != first->tenant || stream.pair.from != first->pair.from;
    });
    senders.emplace_back(std::exchange(first, end), end);
  }
  return senders;
}

}  // namespace ibshare::lab
