#include "usage/ledger.hpp"

#include <algorithm>
#include <set>

namespace ibshare::usage {
namespace {

// The innermost tenant that both are, or are within.
std::string common_owner(std::string a, std::string b) {
  while (a != b) {
    std::string& longer = a.size() > b.size() ? a : b;
    longer = parent_of(longer);
  }
  return a.empty() ? unattributed : a;
}

std::string owner_of(const Deployment& model, const std::vector<TenantId>& senders) {
  std::string owner = senders.empty() ? unattributed : model.policy.tenants[senders.front()].name;
  for (const TenantId id : senders) owner = common_owner(owner, model.policy.tenants[id].name);
  return owner;
}

std::uint64_t part_of(std::uint64_t bytes, double fraction) {
  return static_cast<std::uint64_t>(static_cast<double>(bytes) * fraction);
}

}  // namespace

// A counter that went back was cleared. What it had gained until then is taken from its last rate, for no
// more than about as long as that rate was seen to hold.
Tally Ledger::advance(Counter& counter, const SentTotal& total) {
  const Duration interval = counter.at ? total.at - *counter.at : Duration{};
  const bool cleared = total.bytes < counter.bytes;
  Tally tally{cleared ? total.bytes : total.bytes - counter.bytes};
  if (cleared && counter.interval > Duration{} && interval > Duration{}) {
    const std::uint64_t expected =
        part_of(counter.moved, std::min(2.0, seconds(interval) / seconds(counter.interval)));
    tally.estimated_bytes = expected - std::min(expected, tally.bytes);
    tally.bytes += tally.estimated_bytes;
  }
  counter = {total.bytes, std::move(counter.owner), total.at, interval, tally.bytes};
  return tally;
}

void Ledger::take(const Deployment& model, const control::Report& report, std::span<const SentTotal> totals,
                  Now now) {
  // The report's rates say nothing of a longer time than this.
  constexpr std::chrono::minutes longest_divided{2};
  turn_page(model, now.unix_time);
  for (const SentTotal& total : totals) {
    const std::vector<TenantId> senders = model.members.senders(total.port);
    const std::string owner = owner_of(model, senders);
    const auto [entry, first] =
        counters_.try_emplace(key_of(model.subnet.fabric, total.port), Counter{total.bytes, owner});
    Counter& counter = entry->second;
    Tally rest = advance(counter, total);
    if (senders.size() > 1 && counter.owner == owner && counter.interval > Duration{} &&
        counter.interval < longest_divided) {
      const auto flows =
          std::ranges::equal_range(report.senders, total.port, {}, &control::SenderReport::port);
      Gbps whole = 0;
      for (const control::SenderReport& flow : flows) whole += flow.gbps;
      const std::uint64_t moved = rest.bytes;
      for (const control::SenderReport& flow : flows) {
        const std::uint64_t own =
            whole > 0 ? std::min(rest.bytes, part_of(moved, flow.range.least / whole)) : 0;
        credit(model.policy.tenants[flow.tenant].name, {own, own});
        rest.bytes -= own;
      }
      rest.estimated_bytes = std::min(rest.estimated_bytes, rest.bytes);
    }
    credit(common_owner(std::exchange(counter.owner, owner), owner), rest);
  }
}

void Ledger::note_shortfalls(const Deployment& model, const control::Report& report, Duration time) {
  const auto ms = static_cast<std::uint64_t>(std::chrono::round<std::chrono::milliseconds>(time).count());
  for (const TenantId id : report.tenants.ids()) {
    if (report.tenants[id].guarantee_broken_at) credit(model.policy.tenants[id].name, {.short_ms = ms});
  }
}

void Ledger::credit(const std::string& tenant, const Tally& tally) {
  if (tally != Tally()) open_.tallies[tenant] += tally;
}

void Ledger::turn_page(const Deployment& model, double unix_time) {
  const auto now = static_cast<std::int64_t>(until_ = unix_time);
  if (open_.start == 0) open_.start = now;
  if (now / 60 <= open_.start / 60) return;
  closed_.push_back(std::make_shared<const Period>(std::exchange(open_, {now / 60 * 60})));
  std::set<std::string_view> names;
  for (const policy::Tenant& tenant : model.policy.tenants) names.insert(tenant.name);
  forget(
      closed_, [&](const std::string& name) { return names.contains(name); }, limits_.removed_tenants);
  thin(closed_, now, limits_.bytes);
  // A port that is away may come back, but replaced adapters must not pile up.
  if (counters_.size() <= 2 * model.hosts->ports().size()) return;
  std::erase_if(counters_,
                [&](const auto& entry) { return find_port(model.subnet.fabric, entry.first) == no_port; });
}

History Ledger::history() const {
  History all = closed_;
  if (open_.start != 0) all.push_back(std::make_shared<const Period>(open_));
  return all;
}

}  // namespace ibshare::usage
