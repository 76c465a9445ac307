#include "estimate/destinations.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/tenant_tree.hpp"

namespace ibshare::estimate {
namespace {

void add_weight(Flow& flow, PortId port, double weight) {
  auto known = std::ranges::find(flow.destinations, port, &Flow::Destination::port);
  if (known == flow.destinations.end()) known = flow.destinations.insert(known, {port, 0});
  known->gbps += weight;
}

// The ports of one tenant that receive something.
class Receivers {
 public:
  // For flows like this one. A nested tenant with none may be talking to the rest of its family.
  Receivers(const Deployment& model, const Readings& readings, const Flow& flow, std::size_t most)
      : readings_(readings), most_(most) {
    const auto add = [&](PortId port) {
      if (readings.rcv(port) > idle_gbps / 2) by_rate_.push_back({port, readings.rcv(port)});
    };
    for (const TenantId scope : {flow.tenant, plan::outermost(model.policy, flow.tenant)}) {
      std::ranges::for_each(model.members.ports[scope], add);
      if (!flow.served) std::ranges::for_each(model.members.served[scope], add);
      if (!by_rate_.empty()) break;
    }
    std::ranges::stable_sort(by_rate_, {}, &Flow::Destination::gbps);
    cumulative_.reserve(by_rate_.size());
    for (const Flow::Destination& receiver : by_rate_) cumulative_.push_back(total_ += receiver.gbps);
  }

  // How far the last few rates are from what these senders would make with one partner each, and with all.
  [[nodiscard]] std::pair<Gbps, Gbps> misfits(std::span<Flow* const> flows) const {
    std::pair<Gbps, Gbps> misfit;
    const double others = std::max(1.0, static_cast<double>(by_rate_.size()) - 1);
    std::vector<Gbps> sent;
    std::vector<Gbps> received;
    for (std::size_t age = 0; age < Readings::History().size(); ++age) {
      sent.assign(std::max(flows.size(), by_rate_.size()), 0);
      received = sent;
      std::ranges::transform(flows, sent.begin(),
                             [&](Flow* flow) { return readings_.sent(flow->port)[age]; });
      Gbps all = 0;
      Gbps own = 0;
      for (std::size_t i = 0; i < by_rate_.size(); ++i) {
        all += received[i] = readings_.received(by_rate_[i].port)[age];
        own += readings_.sent(by_rate_[i].port)[age] / others;
      }
      // Each receiver gets the same, but for the part that it would have sent to itself.
      const Gbps each = (all + own) / static_cast<double>(std::max<std::size_t>(by_rate_.size(), 1));
      for (std::size_t i = 0; i < by_rate_.size(); ++i)
        misfit.second += std::abs(received[i] - each + readings_.sent(by_rate_[i].port)[age] / others);
      std::ranges::sort(sent);
      std::ranges::sort(received);
      for (std::size_t i = 0; i < sent.size(); ++i) misfit.first += std::abs(sent[i] - received[i]);
    }
    return misfit;
  }

  // Gives the flow its *twins*, the receivers whose last few rates were nearest to its own, unless they are
  // too many to tell anything.
  void add_twins(Flow& flow) {
    const Readings::History& sent = readings_.sent(flow.port);
    const auto at =
        std::ranges::lower_bound(by_rate_, sent[0], {}, &Flow::Destination::gbps) - by_rate_.begin();
    const auto reach = static_cast<std::ptrdiff_t>(most_ + 1);
    near_.assign(by_rate_.begin() + std::max<std::ptrdiff_t>(at - reach, 0),
                 by_rate_.begin() + std::min(at + reach, std::ssize(by_rate_)));
    std::erase_if(near_, [&](const Flow::Destination& receiver) { return receiver.port == flow.port; });
    const auto keep_nearest = [&](Gbps noise, auto distance) {
      for (Flow::Destination& twin : near_) twin.gbps = distance(twin.port);
      const Gbps furthest = 2 * std::ranges::min(near_, {}, &Flow::Destination::gbps).gbps + noise;
      std::erase_if(near_, [&](const Flow::Destination& twin) { return twin.gbps > furthest; });
    };
    if (near_.empty()) return;
    // The two ends are read a moment apart, which shows the more, the more the rate changes.
    Gbps noise = 0.002 * sent[0];
    for (std::size_t i = 1; i < sent.size(); ++i) noise += 0.01 * std::abs(sent[i] - sent[i - 1]);
    keep_nearest(noise, [&](PortId port) {
      Gbps apart = 0;
      for (std::size_t i = 0; i < sent.size() && sent[i] >= idle_gbps; ++i)
        apart += std::abs(sent[i] - readings_.received(port)[i]);
      return apart;
    });
    // Rates that are equal now may not always have been.
    keep_nearest(noise / 2, [&](PortId port) {
      return std::abs(readings_.mean_sent(flow.port) - readings_.mean_received(port));
    });
    if (near_.size() > most_) return;
    for (const Flow::Destination& twin : near_)
      flow.destinations.push_back({twin.port, 1 / static_cast<double>(near_.size())});
  }

  // Of many, a few stand for all, picked at even steps through their cumulative rates, so that the work does
  // not grow with the square of a tenant's size.
  void add_all(Flow& flow) const {
    const bool sampled = by_rate_.size() > most_;
    const double phase = std::fmod(raw(flow.port) * 0.6180339887, 1.0);
    const auto steps = static_cast<double>(most_);
    flow.destinations.reserve(std::min(most_, by_rate_.size()));
    for (std::size_t i = 0; i < std::min(most_, by_rate_.size()); ++i) {
      const Gbps at = total_ * (static_cast<double>(i) + phase) / steps;
      const auto& [port, gbps] =
          by_rate_[sampled ? std::ranges::lower_bound(cumulative_, at) - cumulative_.begin() : i];
      if (port != flow.port) add_weight(flow, port, sampled ? 1 / steps : gbps / total_);
    }
  }

 private:
  const Readings& readings_;
  std::size_t most_;
  std::vector<Flow::Destination> by_rate_;
  std::vector<Gbps> cumulative_;
  Gbps total_ = 0;
  std::vector<Flow::Destination> near_;  // with how far apart their rates were
};

// The logs show only packets that met congestion, a dozen at a time. So they settle where a sender with one
// partner sends, and otherwise only add receivers outside its tenant.
void add_sightings(const Deployment& model, const Sightings::Seen& seen, bool paired, Flow& flow) {
  const auto reaches = [&](TenantId tenant, bool served, PortId port) {
    return std::ranges::binary_search(model.members.ports[tenant], port) ||
           (!served && std::ranges::binary_search(model.members.served[tenant], port));
  };
  for (const auto& entry : seen.destinations) {
    const auto [port, frequency] = entry;
    const bool member = reaches(flow.tenant, flow.served, port);
    const auto is_server = [&](TenantId service) { return reaches(service, true, entry.first); };
    if (!member && (flow.served || model.members.tenants[flow.port].size() > 1 ||
                    std::ranges::any_of(model.members.services[flow.port], is_server)))
      continue;
    if (!member || (paired && seen.destinations.size() == 1)) add_weight(flow, port, 30 * frequency);
  }
}

}  // namespace

void guess_destinations(const Deployment& model, const Readings& readings, const Sightings& sightings,
                        std::span<Flow> flows) {
  const std::size_t most = flows.size() <= 300 ? 48 : flows.size() <= 2000 ? 8 : 3;
  // Those of a tenant's members, and then those of the ports that it serves.
  std::vector<std::vector<Flow*>> groups(2 * model.policy.tenants.size());
  for (Flow& flow : flows) groups[2 * raw(flow.tenant) + (flow.served ? 1 : 0)].push_back(&flow);
  for (const std::vector<Flow*>& group : groups) {
    if (group.empty()) continue;
    // So many clients cover their servers with one each.
    const bool crowd = group.front()->served && group.size() > 2000;
    Receivers receivers(model, readings, *group.front(), crowd ? 1 : most);
    const auto [as_pairs, as_all_to_all] = receivers.misfits(group);
    // Where the rates fit neither, or both, the logs decide.
    int sighted_alone = 0;
    for (const Flow* flow : group) {
      const Sightings::Seen* seen = sightings.of(flow->port);
      if (seen != nullptr && !seen->destinations.empty())
        sighted_alone += seen->destinations.size() == 1 ? 1 : -2;
    }
    const bool twinned = as_pairs <= as_all_to_all / 2;
    const bool paired = twinned || (sighted_alone > 0 && as_pairs <= 3 * as_all_to_all);
    for (Flow* flow : group) {
      if (twinned) receivers.add_twins(*flow);
      flow->guessed = flow->destinations.empty();
      if (flow->guessed) receivers.add_all(*flow);
      if (const auto* seen = sightings.of(flow->port)) add_sightings(model, *seen, paired, *flow);
    }
  }
}

}  // namespace ibshare::estimate
