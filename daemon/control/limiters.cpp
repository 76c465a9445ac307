#include "control/limiters.hpp"

#include <cmath>

namespace ibshare::control {
namespace {

// Just short of full, a link has no queue, and so no tenant blocks another.
constexpr double resting_stretch = 0.99;
constexpr double least_stretch = 0.95;
constexpr double most_stretch = 2;
constexpr double at_its_limit = 0.97;

bool has_limiter(const Deployment& model, PortId port) { return model.subnet.offer(port).rate_limits; }

// Limits that differ by up to 1% give a tenant's senders different rates, by which their receivers are found.
double signature(PortId port) { return 0.99 + 0.02 * std::fmod(raw(port) * 0.6180339887, 1.0); }

// No less than this, so that a crash leaves no tenant below what it would get with everyone busy.
Gbps all_busy_rate(const Deployment& model, const Flow& flow) {
  const plan::TenantPlan& planned = model.plan.tenants[flow.tenant];
  if (planned.tightest_link == no_port) return 0;
  return planned.share_asked * model.subnet.fabric[planned.tightest_link].link.gbps() /
         static_cast<double>((flow.served ? model.members.served : model.members.ports)[flow.tenant].size());
}

// By flow: some link carries it and another tenant's.
std::vector<bool> in_company(const Deployment& model, std::span<const Flow> flows) {
  constexpr TenantId nobody{0xffffffff};
  constexpr TenantId several{0xfffffffe};
  ByPort<TenantId> users(model.subnet.fabric.ports().size(), nobody);
  for (const Flow& flow : flows) {
    for (const Flow::Hop& hop : flow.hops)
      users[hop.port] = users[hop.port] == nobody || users[hop.port] == flow.tenant ? flow.tenant : several;
  }
  std::vector<bool> out;
  out.reserve(flows.size());
  for (const Flow& flow : flows)
    out.push_back(std::ranges::any_of(flow.hops, [&](Flow::Hop hop) { return users[hop.port] == several; }));
  return out;
}

// Limits would leave a link empty between two bursts. That is worth it only for a steady guarantee that the
// lanes do not hold.
bool worth_limits(const Deployment& model, const Readings& readings, const Contention& contention,
                  std::size_t root) {
  const auto needs_them = [&](Contention::User user) {
    const Flow& flow = contention.flows[user.flow];
    return contention.grants[user.flow].bottleneck == root && !readings.restless(flow.port) &&
           plan::guarantee_held(model, flow.tenant) == false;
  };
  return contention.binding[root] &&
         (!contention.roots[root].bursty || std::ranges::any_of(contention.users[root], needs_them));
}

}  // namespace

std::vector<Root> Limiters::with_tight_links(const Deployment& model, const Readings& readings,
                                             std::span<const Flow> flows, std::vector<Root> roots) const {
  if (!trial_.passed() || (roots.empty() && limits_.empty())) return roots;
  const Fabric& fabric = model.subnet.fabric;
  ByPort<bool> is_root(fabric.ports().size());
  ByPort<bool> restless(fabric.ports().size());
  for (const Root& root : roots) is_root[root.port] = true;
  ByPort<Gbps> most(fabric.ports().size());
  std::vector<PortId> crossed;
  for (const Flow& flow : flows) {
    const auto limit = limits_.find(flow.key());
    const bool held =
        (limit != limits_.end() && limit->second.held) || readings.waiting(flow.port).value_or(false);
    for (const Flow::Hop& hop : std::span(flow.hops).subspan(1)) {
      most[hop.port] += hop.fraction * (held ? fabric[flow.port].link.gbps() : flow.gbps);
      if (held && !is_root[hop.port]) crossed.push_back(hop.port);
      if (readings.restless(flow.port)) restless[hop.port] = true;
    }
  }
  for (const PortId port : crossed) {
    if (is_root[port]) continue;
    is_root[port] = true;
    const auto [capacity, gbps, waiting] = estimate::read_bundle(model, readings, port);
    if (most[port] < 1.02 * capacity) continue;
    roots.push_back({.port = port,
                     .capacity = capacity,
                     .bursty = restless[port],
                     .filled = gbps ? std::optional(*gbps / capacity) : std::nullopt,
                     .waiting = waiting.value_or(false)});
  }
  std::ranges::sort(roots, {}, &Root::port);
  return roots;
}

void Limiters::judge_demand(const Readings& readings, std::span<const Flow> flows,
                            std::span<SenderMemory* const> memories) {
  for (std::size_t index = 0; !limits_.empty() && index < flows.size(); ++index) {
    const Flow& flow = flows[index];
    const auto found = limits_.find(flow.key());
    if (found == limits_.end()) continue;
    Limit& limit = found->second;
    if (readings.fresh(flow.port) && !flow.doubt) {
      limit.held = flow.gbps > at_its_limit * std::min(limit.gbps, limit.earlier);
      // A rate that is a whole multiple of one SL's limit shows how many are in use.
      const double sls = flow.gbps / limit.gbps * limit.sls;
      const bool settled =
          flow.gbps > 1.1 * std::max(limit.gbps, limit.earlier) || limit.gbps == limit.earlier;
      if (settled && (std::abs(sls - std::round(sls)) < 0.01 * sls || sls > 1.1 * limit.sls)) {
        limit.sls = std::clamp<double>(std::ceil(0.99 * sls), 1, sl_count);
        limit.held = true;
      }
    }
    memories[index]->wants_more = limit.held || readings.waiting(flow.port).value_or(false) ||
                                  (readings.restless(flow.port) && memories[index]->wants_more);
  }
}

void Limiters::stretch(const Readings& readings, const Contention& contention) {
  std::map<PortId, double> next;
  for (std::size_t index = 0; index < contention.roots.size(); ++index) {
    if (!contention.binding[index]) continue;
    const Root& root = contention.roots[index];
    double& value = next[root.port] = stretches_.try_emplace(root.port, resting_stretch).first->second;
    double held = 0;  // the part of the link that would grow with the limits
    bool settled = root.filled && !root.waiting && !root.slow_receiver;
    bool queued = false;
    for (const Contention::User user : contention.users[index]) {
      const Flow& flow = contention.flows[user.flow];
      const plan::Grant& grant = contention.grants[user.flow];
      queued |= readings.waiting(flow.port).value_or(false);
      const auto found = limits_.find(flow.key());
      if (found == limits_.end() || grant.bottleneck != index) continue;
      const Limit& limit = found->second;
      // Where the shares themselves have moved, the new limits will fill the link.
      settled &= std::abs(std::log(grant.rate * value / limit.gbps)) < 0.08;
      if (limit.held) held += contention.fraction(user) * flow.gbps / root.capacity;
    }
    if (queued) {
      value = std::max(least_stretch, std::min(value, resting_stretch) - (root.filled > 0.985 ? 0.004 : 0));
    } else if (settled && *root.filled < 0.975 && held > 0) {
      value =
          std::min(most_stretch, value * (1 + 0.8 * std::min(1.5, (resting_stretch - *root.filled) / held)));
    }
  }
  stretches_ = std::move(next);
}

// By flow; unlimited where none is wanted.
std::vector<Gbps> Limiters::choose(const Deployment& model, const Readings& readings,
                                   const Contention& contention) const {
  std::vector<Gbps> limits(contention.flows.size(), plan::unlimited);
  std::vector<bool> company;
  for (std::size_t root = 0; root < contention.roots.size(); ++root) {
    if (!worth_limits(model, readings, contention, root)) continue;
    if (company.empty()) company = in_company(model, contention.flows);
    // A sender that meets nobody still makes the others here queue, and their queue blocks whom they meet.
    const auto meets_others = [&](Contention::User user) -> bool { return company[user.flow]; };
    if (std::ranges::none_of(contention.users[root], meets_others)) continue;
    const auto known = stretches_.find(contention.roots[root].port);
    const double by = known == stretches_.end() ? resting_stretch : known->second;
    for (const Contention::User user : contention.users[root]) {
      const Flow& flow = contention.flows[user.flow];
      // A limit that rests on a guess at whose traffic it is could take a guarantee away.
      if (!has_limiter(model, flow.port) || flow.doubt) continue;
      const Gbps fair = contention.grants[user.flow].offers[user.use] * by * signature(flow.port);
      limits[user.flow] =
          std::min(limits[user.flow], std::max({fair, all_busy_rate(model, flow), 4 * idle_gbps}));
    }
  }
  for (std::size_t index = 0; index < limits.size(); ++index) {
    const PortId port = contention.flows[index].port;
    limits[index] = std::min(limits[index], contention.allowances[index]);
    if (!has_limiter(model, port)) limits[index] = plan::unlimited;
  }
  return limits;
}

void Limiters::tune(const Deployment& model, const Readings& readings, const Contention& contention,
                    std::span<SenderMemory* const> memories, bool settings_held, Adjustments& out) {
  if (!contention.replanned && !limits_.empty()) stretch(readings, contention);
  const std::vector<Gbps> wanted = choose(model, readings, contention);
  if (!contention.replanned) trial_.step(model, readings, contention, wanted, settings_held);
  if (const auto& test = trial_.test()) return write(model, {{test->flow, {test->limit}}}, out);
  if (!trial_.passed()) return;

  std::map<Flow::Key, Limit> next;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Flow& flow = contention.flows[index];
    memories[index]->limited = wanted[index] < model.subnet.fabric[flow.port].link.gbps();
    if (wanted[index] == plan::unlimited) continue;
    const auto known = limits_.find(flow.key());
    Limit limit = known != limits_.end() ? known->second : Limit{flow.gbps, flow.gbps, flow.limiters()};
    if (!contention.replanned) limit.earlier = limit.gbps;
    // The dead band. A sender that leaves its limit unused has a wide one, unless that is a cap.
    const bool exact = memories[index]->wants_more || wanted[index] == contention.allowances[index];
    if (known == limits_.end() || std::abs(limit.gbps / wanted[index] - 1) > (exact ? 0.006 : 0.1))
      limit.gbps = wanted[index];
    next.emplace_hint(next.end(), flow.key(), limit);
  }
  limits_ = std::move(next);
  write(model, limits_, out);
}

void Limiters::caps_alone(const Deployment& model, Adjustments& out) const { write(model, {}, out); }

void Limiters::write(const Deployment& model, const std::map<Flow::Key, Limit>& limits,
                     Adjustments& out) const {
  std::vector<PortId> ports;
  ports.reserve(limits.size());
  for (const auto& entry : limits) ports.push_back(entry.first.first);
  for (const TenantId tenant : model.plan.tenants.ids()) {
    if (!trial_.passed() || model.plan.tenants[tenant].resting_cap == plan::unlimited) continue;
    ports.insert(ports.end(), model.members.ports[tenant].begin(), model.members.ports[tenant].end());
  }
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  std::erase_if(written_, [](const auto& entry) { return entry.second.expired(); });

  for (const PortId port : ports) {
    if (!has_limiter(model, port)) continue;
    // On a port in several tenants each has its SL, and the other SLs get the most that any of them does.
    std::array<Gbps, sl_count> by_sl{};
    for (const TenantId tenant : model.members.tenants[port]) {
      const plan::TenantPlan& planned = model.plan.tenants[tenant];
      const auto limit = limits.find({port, tenant});
      by_sl[raw(planned.sl)] += limit != limits.end() ? limit->second.gbps / limit->second.sls
                                : trial_.passed()     ? planned.resting_cap
                                                      : plan::unlimited;
    }
    const Gbps others = std::ranges::max(by_sl);
    for (const TenantId service : model.members.services[port]) {
      const auto limit = limits.find({port, service});
      Gbps& gbps = by_sl[raw(model.plan.tenants[service].sl)];
      if (limit != limits.end()) gbps += limit->second.gbps / limit->second.sls;
      if (gbps == 0) gbps = plan::unlimited;
    }
    std::ranges::replace(by_sl, 0.0, others);
    RateLimits value{};
    const Gbps line = model.subnet.fabric[port].link.gbps();
    std::ranges::transform(by_sl, value.begin(), [&](Gbps gbps) {
      constexpr double largest = 0xfffff;
      return gbps >= line ? 0U
                          : static_cast<std::uint32_t>(std::clamp(std::round(1000 * gbps), 1.0, largest));
    });
    if (value == RateLimits{}) continue;
    std::shared_ptr<const RateLimits> shared = written_[value].lock();
    if (!shared) written_[value] = shared = std::make_shared<const RateLimits>(value);
    out.limits.emplace_back(port, std::move(shared));
  }
}

void Limiters::carry(const Renumbering& ids) {
  trial_.carry(ids);
  ids.carry(limits_, stretches_);
}

}  // namespace ibshare::control
