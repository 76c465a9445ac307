#include "estimate/balance.hpp"

#include <cmath>

#include "estimate/leaves.hpp"
#include "estimate/lineage.hpp"

namespace ibshare::estimate {

Balance::Balance(const Deployment& model, const Readings& readings)
    : model_(model), readings_(readings), kind_of_(model.subnet.fabric.ports().size()) {
  using Tenants = const std::vector<TenantId>&;
  std::map<std::tuple<Tenants, Tenants>, std::uint32_t> known;
  for (const PortId port : model.hosts->ports()) {
    const auto [entry, fresh] = known.try_emplace({model.members.tenants[port], model.members.services[port]},
                                                  static_cast<std::uint32_t>(kinds_.size()));
    if (fresh) kinds_.push_back({port});
    kind_of_[port] = entry->second;
    kinds_[entry->second].received += readings.rcv_range(port);
    stale_ |= !readings.fresh(port);
    const std::optional<Gbps> sent = readings.xmit(port);
    if (sent.value_or(0) < idle_gbps) unseen_ += sent.value_or(model.subnet.fabric[port].link.gbps());
  }
}

std::size_t Balance::add(PortId port, std::optional<Sl> sl, Gbps gbps) {
  const auto [entry, fresh] = portion_of_.try_emplace({kind_of_[port], sl}, portions_.size());
  if (fresh) portions_.push_back({kind_of_[port], sl});
  portions_[entry->second].gbps += gbps;
  kinds_[kind_of_[port]].sent += gbps;
  return entry->second;
}

void Balance::solve() {
  for (const Trust trust : {Trust{}, Trust{.members = false}, Trust{.sls = false},
                            Trust{.sls = false, .members = false}, Trust{.counters = false}}) {
    if (solve(trust)) break;
  }
  Sums likely = sums_;
  likely.centre(owners_);
  auto term = owners_.begin();
  for (Portion& portion : portions_) {
    for (Owner& owner : portion.owners) {
      owner.range = sums_[*term];
      owner.likely = likely[*term++].middle();
    }
  }
}

bool Balance::solve(Trust trust) {
  sums_ = {};
  owners_.clear();
  accounts_.assign(model_.policy.tenants.size(), {});
  add_senders(trust);
  if (trust.counters) add_receivers(trust);
  return sums_.narrow(10);
}

std::vector<Balance::Owner> Balance::owners_of(const Portion& portion, Trust trust) const {
  const PortId port = kinds_[portion.kind].port;
  std::vector<Owner> owners;
  for (const TenantId tenant : model_.members.tenants[port]) owners.push_back({tenant, false});
  for (const TenantId tenant : model_.members.services[port]) owners.push_back({tenant, true});
  const auto elsewhere = [&](const Owner& owner) {
    return portion.sl != model_.plan.tenants[owner.tenant].sl;
  };
  if (trust.sls && !std::ranges::all_of(owners, elsewhere)) std::erase_if(owners, elsewhere);
  return owners;
}

void Balance::add_senders(Trust trust) {
  for (Portion& portion : portions_) {
    portion.owners = owners_of(portion, trust);
    Sums::Terms parts;
    for (const Owner& owner : portion.owners) {
      Account& account = accounts_[owner.tenant];
      parts.push_back(owners_.emplace_back(sums_.add()));
      (owner.served ? account.from_served : account.from_members).push_back(parts.back());
    }
    sums_.equate(sums_.add({portion.gbps, portion.gbps}), std::move(parts));
  }
  for (Account& account : accounts_) {
    sums_.equate(account.members_send = sums_.add(), account.from_members);
    sums_.equate(account.served_send = sums_.add(), account.from_served);
  }
}

// Every tenant that the port is a member of.
std::vector<TenantId> Balance::lineage(PortId port) const {
  std::vector<TenantId> all;
  for (const TenantId innermost : model_.members.tenants[port])
    for_lineage(model_.policy, innermost, [&](TenantId tenant) { all.push_back(tenant); });
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

void Balance::add_receivers(Trust trust) {
  const policy::Membership& members = model_.members;
  const auto term_in = [&](Sums::Terms& terms, Range range = Sums::anything) {
    return terms.emplace_back(sums_.add(range));
  };
  Sums::Terms sent_anywhere;
  for (const TenantId id : accounts_.ids()) {
    Account& account = accounts_[id];
    account.sent_to_members.push_back(account.served_send);
    if (account.from_members.empty()) continue;
    const bool free = id == policy::default_tenant || !trust.members;
    Sums::Terms ways{term_in(account.sent_to_members, {0, most_between_members(model_, readings_, id)}),
                     term_in(free ? sent_anywhere : accounts_[policy::default_tenant].sent_to_members)};
    for_lineage(model_.policy, id, [&](TenantId service) {
      if (!members.served[service].empty()) ways.push_back(term_in(accounts_[service].sent_to_served));
    });
    sums_.equate(account.members_send, std::move(ways));
  }

  // All that a server gets from its fellows and from those it serves is the service's.
  Gbps all_sent = 0;  // by the ports that may send anywhere
  ByTenant<Gbps> sent_within(accounts_.size());
  for (const Kind& kind : kinds_) {
    const bool free = std::ranges::count(members.tenants[kind.port], policy::default_tenant) > 0;
    if (trust.members && !free) continue;
    all_sent += kind.sent;
    for (const TenantId id : lineage(kind.port)) sent_within[id] += kind.sent;
    for (const TenantId id : members.services[kind.port]) sent_within[id] += kind.sent;
  }
  Sums::Terms at_any;
  for (const Kind& kind : kinds_) {
    Sums::Terms sources;
    Gbps from_strangers = all_sent;
    for (const TenantId id : lineage(kind.port)) {
      sources.push_back(term_in(accounts_[id].at_members));
      if (!members.served[id].empty()) from_strangers = std::min(from_strangers, all_sent - sent_within[id]);
    }
    for (const TenantId id : members.services[kind.port]) sources.push_back(term_in(accounts_[id].at_served));
    sources.push_back(term_in(at_any, {0, std::max(from_strangers, 0.0)}));
    // A late reading, or a sender that has started since it was last read, is likelier than a borrowed SL.
    const double leeway = trust.members ? 0 : 0.04;
    const Gbps least = stale_ && !trust.members ? 0 : (1 - leeway) * kind.received.least - unseen_;
    sums_.equate(sums_.add({std::max(least, 0.0), (1 + leeway) * kind.received.most}), std::move(sources));
  }

  const auto conserve = [&](const Sums::Terms& sent, const Sums::Terms& received) {
    if (sent.empty() && received.empty()) return;
    const Sums::Term total = sums_.add();
    sums_.equate(total, sent);
    sums_.equate(total, received);
  };
  conserve(sent_anywhere, at_any);
  for (const Account& account : accounts_) {
    conserve(account.sent_to_members, account.at_members);
    conserve(account.sent_to_served, account.at_served);
  }
}

// Added up by tenant and by portion, since doubt about which ports send cancels in the one, and doubt between
// two tenants of one parent in the other.
ByTenant<Range> Balance::totals() const {
  ByTenant<Range> totals(accounts_.size());
  for (const TenantId id : accounts_.ids()) {
    for_lineage(model_.policy, id, [&](TenantId tenant) {
      totals[tenant] += sums_[accounts_[id].members_send];
      totals[tenant] += sums_[accounts_[id].served_send];
    });
  }
  ByTenant<Range> by_portion(accounts_.size());
  for (const Portion& portion : portions_) {
    Range all;
    std::map<TenantId, Range> parts;
    for (const Owner& owner : portion.owners) {
      all += owner.range;
      for_lineage(model_.policy, owner.tenant, [&](TenantId tenant) { parts[tenant] += owner.range; });
    }
    for (const auto& [tenant, part] : parts) {
      by_portion[tenant] +=
          part.within({portion.gbps - (all.most - part.most), portion.gbps - (all.least - part.least)});
    }
  }
  for (const TenantId id : totals.ids()) {
    totals[id] = by_portion[id].within(totals[id]);
    if (totals[id].least < idle_gbps) totals[id].least = 0;
  }
  return totals;
}

}  // namespace ibshare::estimate
