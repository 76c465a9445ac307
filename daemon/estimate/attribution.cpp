#include "estimate/attribution.hpp"

#include <numeric>

#include "estimate/balance.hpp"
#include "estimate/lineage.hpp"

namespace ibshare::estimate {
namespace {

SlSet sls_in_use(const Readings& readings, const Sightings& sightings, PortId port) {
  SlSet sls;
  if (const auto* by_sl = readings.by_sl(port)) {
    const Gbps noticeable = std::max(idle_gbps, *readings.xmit(port) / 100);
    for (std::size_t sl = 0; sl < sl_count; ++sl) sls[sl] = (*by_sl)[sl] > noticeable;
  } else if (const auto* seen = sightings.of(port)) {
    sls = seen->sls;
  }
  return sls;
}

// Takes the balance's findings, which are about kinds of port, back to each shared port.
class Divider {
 public:
  Divider(const Deployment& model, const Readings& readings, const Sightings& sightings)
      : model_(model), readings_(readings), sightings_(sightings), balance_(model, readings) {}

  // From flows that give each port's whole rate to its first tenant.
  Attribution run(std::vector<Flow> whole) && {
    for (const Flow& flow : whole) add(flow);
    balance_.solve();
    divide();
    Attribution out{.totals = balance_.totals()};
    out.flows.reserve(whole.size());
    auto next = pieces_.begin();
    for (Flow& flow : whole) {
      const auto first = next;
      while (next != pieces_.end() && next->port == flow.port) ++next;
      if (first == next) {
        out.flows.push_back(std::move(flow));
      } else {
        add_flows(flow, {first, next}, out.flows);
      }
    }
    return out;
  }

 private:
  // One port's part of a portion.
  struct Piece {
    PortId port{};
    std::size_t portion = 0;
    Gbps gbps = 0;
    std::size_t first_share = 0;
  };

  void add(const Flow& whole) {
    const auto add_piece = [&](std::optional<Sl> sl, Gbps gbps) {
      pieces_.push_back({whole.port, balance_.add(whole.port, sl, gbps), gbps});
    };
    if (!is_shared(model_, whole.port)) return void(balance_.add(whole.port, {}, whole.gbps));
    const auto* by_sl = readings_.by_sl(whole.port);
    if (by_sl == nullptr) return add_piece({}, whole.gbps);
    const Gbps counted = std::accumulate(by_sl->begin(), by_sl->end(), 0.0);
    for (std::size_t sl = 0; sl < sl_count; ++sl) {
      if ((*by_sl)[sl] > 0) add_piece(static_cast<Sl>(sl), whole.gbps * (*by_sl)[sl] / counted);
    }
  }

  [[nodiscard]] const Balance::Portion& portion_of(const Piece& piece) const {
    return balance_.portions()[piece.portion];
  }
  std::span<Gbps> shares_of(const Piece& piece) {
    return std::span(shares_).subspan(piece.first_share, portion_of(piece).owners.size());
  }
  [[nodiscard]] std::size_t sl_of(TenantId tenant) const { return raw(model_.plan.tenants[tenant].sl); }

  // Those that are none of the port's senders'.
  [[nodiscard]] SlSet foreign(PortId port, SlSet sls) const {
    for (const TenantId tenant : model_.members.tenants[port]) sls.reset(sl_of(tenant));
    for (const TenantId tenant : model_.members.services[port]) sls.reset(sl_of(tenant));
    return sls;
  }

  // The congestion logs have shown the port, and never with this owner's traffic.
  [[nodiscard]] bool unlikely(const Piece& piece, const Balance::Owner& owner) const {
    const Sightings::Seen* seen = portion_of(piece).sl ? nullptr : sightings_.of(piece.port);
    return seen != nullptr && !seen->recent_sls[sl_of(owner.tenant)] &&
           (owner.served || foreign(piece.port, seen->recent_sls).none());
  }

  // Shares that add up to each piece, and over a portion's pieces to what each owner is likely to send.
  void divide() {
    std::vector<std::vector<Gbps>> given(balance_.portions().size());
    for (Piece& piece : pieces_) {
      piece.first_share = shares_.size();
      const Balance::Portion& portion = portion_of(piece);
      for (const Balance::Owner& owner : portion.owners) {
        // The counters' tolerance leaves every owner a little room, which is no traffic.
        const bool absent = owner.range.least < idle_gbps && owner.range.most < 0.03 * portion.gbps;
        shares_.push_back(absent ? 0 : owner.likely * (unlikely(piece, owner) ? 0.01 : 1));
      }
    }
    for (int rounds_left = sightings_.all().empty() ? 0 : 8;; --rounds_left) {
      for (std::size_t i = 0; i < given.size(); ++i) given[i].assign(balance_.portions()[i].owners.size(), 0);
      for (const Piece& piece : pieces_) {
        const std::span<Gbps> shares = shares_of(piece);
        const Gbps sum = std::max(std::accumulate(shares.begin(), shares.end(), 0.0), 1e-12);
        for (std::size_t i = 0; i < shares.size(); ++i)
          given[piece.portion][i] += shares[i] *= piece.gbps / sum;
      }
      if (rounds_left == 0) return;
      for (const Piece& piece : pieces_) {
        const std::span<Gbps> shares = shares_of(piece);
        for (std::size_t i = 0; i < shares.size(); ++i)
          shares[i] *= portion_of(piece).owners[i].likely / std::max(given[piece.portion][i], 1e-12);
      }
    }
  }

  void add_flows(const Flow& whole, std::span<const Piece> pieces, std::vector<Flow>& flows) {
    const std::ptrdiff_t first = std::ssize(flows);
    for (const Piece& piece : pieces) {
      const Balance::Portion& portion = portion_of(piece);
      const std::span<Gbps> shares = shares_of(piece);
      for (std::size_t i = 0; i < shares.size(); ++i) {
        const Balance::Owner& owner = portion.owners[i];
        if (shares[i] <= 0 || (shares[i] < 0.1 * piece.gbps && unlikely(piece, owner))) continue;
        auto flow = std::ranges::find(flows.begin() + first, flows.end(), owner.tenant, &Flow::tenant);
        if (flow == flows.end())
          flow = flows.insert(flow, {.port = whole.port, .tenant = owner.tenant, .served = owner.served});
        const Range range =
            Range{0, piece.gbps}.within({owner.range.least - (portion.gbps - piece.gbps), owner.range.most});
        flow->gbps += shares[i];
        (flow->doubt ? *flow->doubt : flow->doubt.emplace()) += range;

        const SlSet sls = portion.sl ? SlSet().set(raw(*portion.sl)) : whole.sls;
        flow->sls |= sls & SlSet().set(sl_of(owner.tenant));
        // Another owner's SL is held against this one only where the counters leave no choice.
        if (portion.sl && range.least > 0.1 * piece.gbps) flow->sls |= sls & whole.sls;
        if (shares[i] > piece.gbps / 2 && (portion.sl || !owner.served))
          flow->sls |= foreign(whole.port, sls & whole.sls);
      }
    }
    const auto idle = [](const Flow& flow) { return flow.gbps < idle_gbps; };
    flows.erase(std::remove_if(flows.begin() + first, flows.end(), idle), flows.end());
    std::ranges::sort(flows.begin() + first, flows.end(), {}, &Flow::tenant);
    for (Flow& flow : std::span(flows).subspan(first)) {
      if (flow.doubt->narrow()) flow.doubt.reset();
    }
  }

  const Deployment& model_;
  const Readings& readings_;
  const Sightings& sightings_;
  Balance balance_;
  std::vector<Piece> pieces_;  // in order of port
  std::vector<Gbps> shares_;   // of each owner of each piece in turn
};

}  // namespace

Attribution attribute(const Deployment& model, const Readings& readings, const Sightings& sightings) {
  Attribution out{.totals = ByTenant<Range>(model.policy.tenants.size())};
  bool shared = false;
  for (const PortId port : model.members.tenants.ids()) {
    if (model.members.tenants[port].empty() || readings.xmit(port).value_or(0) < idle_gbps) continue;
    // Jitter in when a counter is read can make a full link seem more than full.
    const Gbps gbps = std::min(*readings.xmit(port), model.subnet.fabric[port].link.gbps());
    out.flows.push_back(
        {port, model.members.tenants[port].front(), gbps, sls_in_use(readings, sightings, port)});
    shared |= is_shared(model, port);
  }
  if (shared) return Divider(model, readings, sightings).run(std::move(out.flows));
  for (const Flow& flow : out.flows)
    for_lineage(model.policy, flow.tenant, [&](TenantId tenant) { out.totals[tenant] += flow.range(); });
  return out;
}

}  // namespace ibshare::estimate
