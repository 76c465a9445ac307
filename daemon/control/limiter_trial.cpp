#include "control/limiter_trial.hpp"

#include <cmath>

namespace ibshare::control {
namespace {

// A sender may slow down by itself during a test, or use SLs that nothing shows.
constexpr int failures_allowed = 2;
// After that many, the pause doubles with each failure.
constexpr int first_pause = 600;

}  // namespace

void LimiterTrial::step(const Deployment& model, const Readings& readings, const Contention& contention,
                        std::span<const Gbps> wanted, bool settings_held) {
  if (passed_) return;
  if (test_ && settings_held && readings.fresh(test_->flow.first)) {
    const auto flow = std::ranges::lower_bound(contention.flows, test_->flow, {}, &Flow::key);
    judge(readings, flow != contention.flows.end() && flow->key() == test_->flow ? &*flow : nullptr);
  } else if (!test_ && --pause_ < 0) {
    begin(model, readings, contention, wanted);
  }
}

void LimiterTrial::judge(const Readings& readings, const Flow* flow) {
  const PortId port = test_->flow.first;
  const Gbps measured = flow != nullptr ? flow->gbps : 0;
  const double ratio = measured / (test_->limit * test_->sls);
  passed_ = std::abs(ratio - 1) < 0.02;
  // The first period is partly from before the Set, but a port that is being choked cannot wait for the next.
  if (!passed_ && ++test_->periods < 2 && ratio > 0.6) return;
  // One that the fabric held under its limit has shown nothing.
  const bool held_back = ratio < 1.02 && ratio > 0.25 && readings.waiting(port).value_or(false);
  last_ = {port, test_->limit * test_->sls, measured};
  if (!passed_ && !held_back && ++failures_ > failures_allowed)
    pause_ = first_pause << std::min(failures_ - failures_allowed - 1, 8);
  test_.reset();
}

// The limit is under the sender's fair rate, so that nothing else in the loop would take it just there.
void LimiterTrial::begin(const Deployment& model, const Readings& readings, const Contention& contention,
                         std::span<const Gbps> wanted) {
  std::tuple best(false, false, 0.0);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Flow& flow = contention.flows[index];
    if (wanted[index] < 20 * idle_gbps || flow.gbps < wanted[index] || !readings.fresh(flow.port) ||
        readings.restless(flow.port) || flow.doubt)
      continue;
    const std::tuple merit(!model.policy.tenants[flow.tenant].guaranteed(), flow.port != last_.port,
                           wanted[index]);
    if (merit <= best) continue;
    best = merit;
    test_ = Test{flow.key(), 0.8 * wanted[index] / flow.limiters(), flow.limiters()};
  }
}

std::optional<LimiterFault> LimiterTrial::fault() const {
  return !passed_ && failures_ > failures_allowed && last_.port != no_port ? std::optional(last_)
                                                                           : std::nullopt;
}

void LimiterTrial::carry(const Renumbering& ids) {
  const std::optional<Flow::Key> tested = test_ ? ids(test_->flow) : std::nullopt;
  if (tested) {
    test_->flow = *tested;
  } else {
    test_.reset();
  }
  if (last_.port != no_port) last_.port = ids(last_.port).value_or(no_port);
}

}  // namespace ibshare::control
