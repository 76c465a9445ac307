#include "insight/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "insight/diagnosis.hpp"
#include "plan/tenant_tree.hpp"
#include "plan/ways.hpp"

namespace ibshare::insight {
namespace {

// A rate within this fraction of a limit counts as being at it.
constexpr double near_limit = 0.9;

template <class Range, class Value, class Key = std::identity>
bool has(const Range& range, const Value& value, Key key = {}) {
  return std::ranges::find(range, value, key) != range.end();
}

class Explainer {
 public:
  Explainer(const Status& status, TenantId tenant)
      : status_(status), fabric_(status.fabric()), trees_(find_trees(status)), out_{tenant} {
    for (const control::SenderReport& sender : status.senders()) {
      if (plan::is_within(status.deployment->policy, sender.tenant, tenant)) senders_.push_back(&sender);
    }
    std::ranges::stable_sort(senders_, std::greater{}, [](const control::SenderReport* sender) {
      return std::tuple(sender->wants_more && sender->target, sender->target.has_value(), sender->gbps);
    });
  }

  Result<Explanation> run(std::optional<PortId> from, std::optional<PortId> to) {
    path_given_ = from || to;
    choose_ends(from, to);
    if (out_.from != no_port && out_.to != no_port) {
      if (out_.from == out_.to) return fail({}, "both ends are " + fabric_.name(out_.from), "name two ports");
      walk();
      if (out_.hops.empty() && path_given_) return fail({}, no_route_text(), "see 'ibtracert'");
    } else {
      out_.from = out_.to = no_port;
    }
    choose_bottleneck();
    take_diagnosis();
    check_ends();
    judge_rate();
    std::ranges::stable_sort(out_.findings, std::greater{}, &Finding::severity);
    return std::move(out_);
  }

 private:
  [[nodiscard]] unsigned ways() const { return status_.deployment->paths ? 30 * plan::even_ways : 1; }

  // Of several, the one with the most contended links.
  [[nodiscard]] std::vector<PortId> route(PortId from, PortId to) const {
    std::vector<PortId> worst;
    std::ptrdiff_t most = -1;
    for (unsigned way = 0; way < ways(); ++way) {
      std::vector<PortId> path;
      if (!plan::follow_way(*status_.deployment, from, to, way, [&](PortId port) { path.push_back(port); }))
        continue;
      const auto roots = std::ranges::count_if(path, [&](PortId port) { return is_root(port); });
      if (roots > most) std::tie(most, worst) = std::pair(roots, std::move(path));
    }
    return worst;
  }

  [[nodiscard]] std::string no_route_text() const {
    return fmt::format("there is no route from {} to {}", fabric_.name(out_.from), fabric_.name(out_.to));
  }

  [[nodiscard]] bool is_root(PortId port) const {
    return std::ranges::any_of(trees_, [&](const Tree& tree) { return tree.root->port == port; });
  }

  void choose_ends(std::optional<PortId> from, std::optional<PortId> to) {
    for (const control::SenderReport* sender : senders_) {
      if (from.value_or(sender->port) != sender->port || sender->destinations.empty()) continue;
      if (to && !has(sender->destinations, *to)) continue;
      const auto contended = std::ranges::find_if(sender->destinations, [&](PortId destination) {
        return std::ranges::any_of(route(sender->port, destination),
                                   [&](PortId hop) { return is_root(hop); });
      });
      out_.from = sender->port;
      out_.to =
          to.value_or(contended != sender->destinations.end() ? *contended : sender->destinations.front());
      out_.path_in_use = true;
      return;
    }
    // No traffic to follow: members that are far apart in the list tend to be so in the fabric.
    const std::vector<PortId>& ports = status_.deployment->members.ports[out_.tenant];
    out_.from = from.value_or(no_port);
    out_.to = to.value_or(no_port);
    for (const PortId port : ports) {
      if (out_.from == no_port && port != out_.to) out_.from = port;
      if (!to && port != out_.from) out_.to = port;
    }
    const std::vector<PortId>& served = status_.deployment->members.served[out_.tenant];
    if (!to && !served.empty() && has(ports, out_.from)) out_.to = served.back();
  }

  void walk() {
    for (const PortId port : route(out_.from, out_.to)) out_.hops.push_back({port});
    for (const auto& [key, ports] : status_.deployment->subnet.partitions) {
      if (has(ports, out_.from) && has(ports, out_.to)) out_.partitions.push_back(key);
    }
    if (status_.report == nullptr) return;
    for (Hop& hop : out_.hops) {
      const auto load = std::ranges::find(status_.report->loads, hop.port, &control::LinkLoad::port);
      const bool busy = load != status_.report->loads.end();
      hop = {hop.port, busy ? status_.at_most_full(hop.port, load->gbps) : 0, estimate::Range(),
             busy && load->waiting, is_root(hop.port)};
    }
    estimate_own_traffic();
  }

  // The report divides only contended links by tenant. Elsewhere a link carries the senders that cross it.
  void estimate_own_traffic() {
    const unsigned count = std::min(ways(), plan::even_ways);
    for (const control::SenderReport* sender : senders_) {
      for (std::size_t i = 0; i < sender->destinations.size(); ++i) {
        const estimate::Range part =
            sender->range * ((sender->parts.empty() ? 1.0 : sender->parts[i]) / count);
        for (unsigned way = 0; way < count; ++way) {
          plan::follow_way(*status_.deployment, sender->port, sender->destinations[i], way, [&](PortId port) {
            const auto hop = std::ranges::find(out_.hops, port, &Hop::port);
            if (hop != out_.hops.end()) *hop->range += part;
          });
        }
      }
    }
    for (const Tree& tree : trees_) {
      const auto hop = std::ranges::find(out_.hops, tree.root->port, &Hop::port);
      const control::TenantOnLink* share = tree.share_of(out_.tenant);
      if (hop != out_.hops.end()) hop->range = share != nullptr ? share->range : estimate::Range();
    }
    const Gbps most = status_.measured(out_.tenant).range.value_or(estimate::Range()).most;
    for (Hop& hop : out_.hops) hop.range = estimate::Range{0, std::min(*hop.load, most)}.within(*hop.range);
  }

  [[nodiscard]] bool on_path(PortId port) const { return has(out_.hops, port, &Hop::port); }

  void choose_bottleneck() {
    const auto rank = [&](const Tree& tree) {
      const control::TenantOnLink* share = tree.share_of(out_.tenant);
      return std::tuple(status_.measured(out_.tenant).guarantee_broken_at == tree.root->port,
                        share != nullptr && share->wants_more, on_path(tree.root->port), tree.causes.size());
    };
    for (const Tree& tree : trees_) {
      if (path_given_ ? !on_path(tree.root->port) : tree.share_of(out_.tenant) == nullptr) continue;
      if (!out_.bottleneck || rank(tree) > rank(*out_.bottleneck)) out_.bottleneck = tree;
    }
  }

  // The fabric's warnings and errors, as far as they touch this tenant or this path.
  void take_diagnosis() {
    const auto mine = [&](TenantId tenant) {
      return plan::is_within(status_.deployment->policy, tenant, out_.tenant);
    };
    const auto passed = [&](PortId port) {
      return std::ranges::any_of(out_.hops, [&](const Hop& hop) {
        return port == hop.port || port == fabric_[hop.port].peer || port == fabric_.node_of(hop.port).port0;
      });
    };
    const auto squats = [&](TenantId other) {
      return status_.measured(other).wrong_sl == status_.deployment->plan.tenants[out_.tenant].sl &&
             out_.bottleneck && out_.bottleneck->share_of(other) != nullptr;
    };
    for (Finding& finding : diagnose(status_)) {
      const bool touches = finding.tenants.empty()
                               ? std::ranges::any_of(finding.ports, passed)
                               : std::ranges::any_of(finding.tenants, mine) ||
                                     (finding.id == "wrong-sl" && squats(finding.tenants[0]));
      if (touches && finding.severity != Severity::note) out_.findings.push_back(std::move(finding));
    }
  }

  void say(Severity level, std::string id, std::string what, std::string remedy = "") {
    out_.findings.push_back(
        {Stage::congestion, level, std::move(id), std::move(what), std::move(remedy), {out_.tenant}});
  }

  void check_ends() {
    if (!status_.writing) {
      say(Severity::warning, "not-writing", "ibshared is not writing, so the tables shown are only planned",
          "see 'ibshare diagnose'");
    }
    if (out_.from == no_port) return;
    if (status_.deployment->paths)
      say(Severity::note, "adaptive-routing",
          "routing is adaptive: this is the most contended of the shortest paths, and the tenant is planned "
          "on all of them");
    if (out_.hops.empty()) say(Severity::error, "no-route", no_route_text(), "see 'ibtracert'");
    const policy::Membership& members = status_.deployment->members;
    for (const auto& [end, other] : {std::pair(out_.from, out_.to), std::pair(out_.to, out_.from)}) {
      if (has(members.ports[out_.tenant], end)) continue;
      if (has(members.served[out_.tenant], end) && has(members.ports[out_.tenant], other)) continue;
      say(Severity::warning, "not-a-member",
          fmt::format("{} is not a member of {}; it is in {}", fabric_.name(end), name(),
                      some_tenants(status_, members.tenants[end])),
          "add it to the tenant's members, or to what it serves: shares are planned only on those routes");
    }
    if (out_.partitions.empty() && !status_.deployment->subnet.partitions.empty()) {
      say(Severity::warning, "no-partition", "the two ends have no partition in common",
          "see partitions.conf");
    }
  }

  void judge_rate() {
    if (status_.deployment->members.ports[out_.tenant].empty()) {
      return say(Severity::warning, "no-members", name() + " has no port in this fabric",
                 "compare its members with 'ibhosts'");
    }
    if (!status_.measured(out_.tenant).range) {
      return say(Severity::warning, "not-measured", "there are no recent counters of its ports",
                 "see 'ibshare diagnose'");
    }
    if (senders_.empty()) return say(Severity::note, "idle", name() + " sends nothing now");
    const bool limited = judge_senders();
    if (out_.bottleneck) return judge_share(*out_.bottleneck, limited);
    if (has(out_.findings, "victim", &Finding::id)) return;
    say(Severity::note, "no-contention",
        fmt::format("no link {} is contended, so no other tenant is slowing it",
                    path_given_ ? "on this path" : "that " + name() + " uses"),
        limited ? ""
                : "if it is slow, look at the hosts: the application, PCIe, NUMA placement, message sizes");
  }

  // True if some sender is at a limit of its own.
  bool judge_senders() {
    std::vector<PortId> capped;
    std::vector<PortId> at_line_rate;
    for (const control::SenderReport* sender : senders_) {
      if (path_given_ && sender->port != out_.from) continue;
      if (sender->range.least >= near_limit * status_.capacity(sender->port)) {
        at_line_rate.push_back(sender->port);
      } else if (status_.writing && !sender->served &&
                 sender->range.least >= near_limit * status_.deployment->plan.tenants[sender->tenant].cap) {
        capped.push_back(sender->port);
      }
    }
    if (!capped.empty()) {
      say(Severity::note, "capped", "max_per_port is the limit on " + some_ports(fabric_, capped),
          "raise it in the policy");
    }
    if (!at_line_rate.empty()) {
      say(Severity::note, "line-rate",
          "the host's own link is the limit on " + some_ports(fabric_, at_line_rate));
    }
    return !capped.empty() || !at_line_rate.empty();
  }

  void judge_share(const Tree& tree, bool limited) {
    const std::string link = link_name(fabric_, tree.root->port);
    const control::TenantOnLink* share = tree.share_of(out_.tenant);
    if (share == nullptr) return say(Severity::note, "contended", link + " is contended, but only by others");
    if (!share->wants_more) {
      return say(Severity::note, "satisfied",
                 fmt::format("{} is contended, but {} gets all that it asks there", link, name()),
                 limited ? "" : "if it is slow, look at the hosts");
    }
    if (status_.measured(out_.tenant).guarantee_broken_at == tree.root->port) return;  // said already
    const auto other = [&](TenantId cause) {
      return !plan::is_within(status_.deployment->policy, cause, out_.tenant);
    };
    if (std::ranges::none_of(tree.causes, other)) {
      return say(Severity::note, "own-traffic",
                 fmt::format("the limit is {}, where {} meets only itself", link, name()),
                 "no weight can help; spread its traffic over more hosts or routes");
    }
    const std::string rates = fmt::format("{} gets {} Gb/s on {}, where its fair share is {:.1f}", name(),
                                          rate_text(share->range), link, share->target);
    if (share->range.least >= near_limit * share->target) {
      return say(Severity::note, "fair-share", rates, "for more, raise its weight or its min");
    }
    if (share->range.most >= near_limit * share->target || !share->surely_wants_more) {
      return say(
          Severity::note, "share-unknown", rates,
          "its ports also send for others, and counters do not tell whether it is held under its share");
    }
    if (!status_.writing ||
        status_.deployment->plan.tenants[out_.tenant].enforcement == plan::Enforcement::none) {
      return say(Severity::warning, "under-share", rates, "nothing holds its share: see the warning above");
    }
    say(Severity::warning, "under-share", rates,
        "allow a few seconds after a change; if it stays so, check the SL of each tenant's jobs on that "
        "link");
  }

  [[nodiscard]] const std::string& name() const { return status_.name(out_.tenant); }

  const Status& status_;
  const Fabric& fabric_;
  std::vector<Tree> trees_;
  std::vector<const control::SenderReport*> senders_;  // the tenant's; those held back first
  bool path_given_ = false;
  Explanation out_;
};

}  // namespace

Result<Explanation> explain(const Status& status, TenantId tenant, std::optional<PortId> from,
                            std::optional<PortId> to) {
  return Explainer(status, tenant).run(from, to);
}

}  // namespace ibshare::insight
