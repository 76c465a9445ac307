#include "insight/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "insight/trees.hpp"

namespace ibshare::insight {
namespace {

template <class Test>
std::vector<PortId> linked_ports_where(const Fabric& fabric, Test test) {
  std::vector<PortId> ports;
  for (const PortId port : fabric.ports().ids()) {
    if (fabric[port].linked() && test(port)) ports.push_back(port);
  }
  return ports;
}

// Says nothing if there are no ports.
void warn_of_ports(Findings& out, Stage stage, const char* id, const std::vector<PortId>& ports,
                   const std::string& what, const std::string& remedy,
                   const std::vector<TenantId>& tenants = {}) {
  if (!ports.empty()) out.push_back({stage, Severity::warning, id, what, remedy, tenants, ports});
}

void check_lanes(const Status& status, Findings& out) {
  const Fabric& fabric = status.fabric();
  const Capabilities& offered = status.deployment->subnet.survey.capabilities;
  std::map<int, std::size_t, std::greater<>> ports_by_lanes;
  for (const PortId port : linked_ports_where(fabric, [](PortId) { return true; })) {
    ++ports_by_lanes[offered[port].has_lanes() ? offered[port].lanes : 1];
  }
  std::vector<std::string> counts;
  counts.reserve(ports_by_lanes.size());
  for (const auto& [lanes, ports] : ports_by_lanes)
    counts.push_back(fmt::format("{} on {} ports", lanes, ports));
  out.push_back({Stage::capabilities, Severity::note, "fabric",
                 fmt::format("switches: {}; host ports: {}; data lanes: {}", fabric.switches().size(),
                             fabric.host_ports().size(), fmt::join(counts, ", "))});
  if (ports_by_lanes.size() < 2) return;
  const auto lacking = linked_ports_where(fabric, [&](PortId port) {
    const bool matters =
        fabric.node_of(fabric[port].peer).is_switch() || fabric.is_host_port(fabric[port].peer);
    return matters && fabric.node_of(port).is_switch() && !offered[port].has_lanes();
  });
  warn_of_ports(out, Stage::capabilities, "no-lanes", lacking,
                "no lanes to program on " + some_ports(fabric, lacking),
                "compare VLCap and OperVLs in 'smpquery portinfo', and see max_op_vls in opensm.conf");
}

// Cables that have trained to one physical lane, or to less than another between the same two nodes.
void check_link_widths(const Status& status, Findings& out) {
  const Fabric& fabric = status.fabric();
  std::map<std::pair<NodeId, NodeId>, Gbps> fastest;
  const auto ends = [&](PortId port) { return std::pair(fabric[port].node, fabric[fabric[port].peer].node); };
  const auto cables = linked_ports_where(fabric, [&](PortId port) { return port < fabric[port].peer; });
  for (const PortId port : cables) fastest[ends(port)] = std::max(fastest[ends(port)], status.capacity(port));
  std::vector<PortId> slow;
  for (const PortId port : cables) {
    if (fabric[port].link.width == 1 || status.capacity(port) < fastest[ends(port)]) slow.push_back(port);
  }
  warn_of_ports(out, Stage::capabilities, "slow-link", slow,
                "running at 1x, or slower than a parallel link: " + some_ports(fabric, slow),
                "see 'iblinkinfo', and reseat or replace the cable");
}

void check_members(const Status& status, Findings& out) {
  const policy::Membership& members = status.deployment->members;
  const auto shared = std::ranges::count_if(members.tenants.ids(),
                                            [&](PortId port) { return members.tenants[port].size() > 1; });
  out.push_back({Stage::policy, Severity::note, "tenants",
                 fmt::format("tenants: {}; host ports in none: {}, in several: {}", members.ports.size() - 1,
                             members.ports[policy::default_tenant].size(), shared)});
  for (const Error& warning : members.warnings) {
    out.push_back({Stage::policy, Severity::warning, "members", Error{warning.where, warning.what}.text(),
                   warning.remedy.empty() ? "compare the members with 'ibhosts'" : warning.remedy});
  }
  for (const Error& surprise : plan::surprises(*status.deployment))
    out.push_back(finding(Stage::policy, Severity::warning, "side-effect", surprise));
}

void check_service_levels(const Status& status, Findings& out) {
  const plan::Plan& plan = status.deployment->plan;
  std::map<TenantId, std::vector<PortId>> strays;
  for (const control::SenderReport& sender : status.senders()) {
    const auto foreign = [&](Sl sl) { return sl != plan.tenants[sender.tenant].sl; };
    if (std::ranges::any_of(sender.sls, foreign)) strays[sender.tenant].push_back(sender.port);
  }
  for (const auto& [tenant, ports] : strays) {
    const std::optional<Sl> seen = status.measured(tenant).wrong_sl;
    if (!seen) continue;
    std::vector<TenantId> owners;
    for (const TenantId other : plan.tenants.ids()) {
      if (plan.tenants[other].sl == *seen) owners.push_back(other);
    }
    warn_of_ports(
        out, Stage::policy, "wrong-sl", ports,
        fmt::format("{} has SL {} but sends on SL {}{}, from {}", status.name(tenant),
                    raw(plan.tenants[tenant].sl), raw(*seen),
                    owners.empty() ? "" : " (that of " + some_tenants(status, owners) + ")",
                    some_ports(status.fabric(), ports)),
        fmt::format("start its jobs after eval \"$(ibshare env {})\"; open queue pairs keep their SL",
                    status.name(tenant)),
        {tenant});
  }
}

// What the counters cannot tell, and traffic that the plan does not know of.
void check_attribution(const Status& status, Findings& out) {
  std::vector<TenantId> unseen;
  std::vector<TenantId> doubtful;
  for (const TenantId id : status.deployment->policy.tenants.ids()) {
    const control::TenantReport measured = status.measured(id);
    if (measured.sl_unseen) unseen.push_back(id);
    if (measured.range && !measured.gbps) doubtful.push_back(id);
    if (!measured.outside) continue;
    out.push_back({Stage::policy,
                   Severity::warning,
                   "outside-members",
                   fmt::format("{} exchanges at least {:.1f} Gb/s with ports that it neither has nor serves, "
                               "and its guarantee does not cover that",
                               status.name(id), *measured.outside),
                   "list those ports under its 'serves', or as members",
                   {id}});
  }
  if (!unseen.empty()) {
    out.push_back(
        {Stage::counters, Severity::note, "sl-unknown",
         fmt::format("nothing shows on which SL the traffic of {} is sent, so a wrong one would not be named",
                     some_tenants(status, unseen)),
         "that takes adapters that count by SL (see 'ibshare probe'), or a switch that marks their packets",
         std::move(unseen)});
  }
  if (!doubtful.empty()) {
    out.push_back(
        {Stage::counters, Severity::note, "rate-unknown",
         fmt::format(
             "the traffic of {} cannot be told from that of others on the same ports, so its rate is a range",
             some_tenants(status, doubtful)),
         "that takes adapters that count by SL (see 'ibshare probe'), and each tenant on an SL of its own",
         std::move(doubtful)});
  }
}

void check_cc(const Status& status, Findings& out) {
  const Fabric& fabric = status.fabric();
  const Capabilities& offered = status.deployment->subnet.survey.capabilities;
  std::vector<std::string> switches;
  std::vector<PortId> switch_ports;
  for (const NodeId node : fabric.switches()) {
    const auto ports = std::span(offered).subspan(raw(fabric[node].port0), fabric[node].port_count + 1U);
    if (std::ranges::any_of(ports, &PortCapabilities::cc)) continue;
    switches.push_back(node_name(fabric[node]));
    switch_ports.push_back(fabric[node].port0);
  }
  const std::vector<PortId> hosts = fabric.host_ports();
  std::vector<PortId> adapters = hosts;
  std::erase_if(adapters, [&](PortId port) { return plan::can_throttle(offered[port]); });

  const auto limited = std::ranges::count_if(offered, &PortCapabilities::rate_limits);
  if (limited > 0) {
    out.push_back({Stage::cc, Severity::note, "limiters",
                   fmt::format("{} of {} host ports have rate limiters", limited, hosts.size())});
  }
  if (switches.size() == fabric.switches().size() && adapters.size() == hosts.size()) {
    if (limited > 0) return;
    out.push_back({Stage::cc, Severity::note, "no-cc",
                   fmt::format("{}, so lanes alone divide links, and a sender can gain by using another's SL",
                               status.cc_allowed ? "no device offers it" : "it is turned off")});
    return;
  }
  out.push_back({Stage::cc, Severity::note, "cc",
                 fmt::format("{} of {} switches can mark packets, and {} of {} host ports can slow down",
                             fabric.switches().size() - switches.size(), fabric.switches().size(),
                             hosts.size() - adapters.size(), hosts.size())});
  const char* remedy =
      "try 'ibccquery CongestionInfo LID'; check the firmware, and cc_key_file if there is a CC_Key";
  warn_of_ports(out, Stage::cc, "switch-without-cc", switch_ports,
                fmt::format("no congestion control on {}: lanes alone divide the links that leave there",
                            some_of(switches)),
                remedy);
  warn_of_ports(out, Stage::cc, "adapter-without-cc", adapters,
                fmt::format("no congestion control on {}: lanes alone hold back what is sent from there",
                            some_ports(fabric, adapters)),
                remedy);
}

void check_counters(const Status& status, Findings& out) {
  if (status.report == nullptr) return;
  const auto& stuck = status.report->stuck_ports;
  warn_of_ports(
      out, Stage::counters, "stuck-counter", stuck,
      fmt::format("a counter stands at its maximum on {}, and tells nothing until it is cleared",
                  some_ports(status.fabric(), stuck)),
      "clear it with 'perfquery -R LID PORT'; 'clear_wait_counters: true' keeps PortXmitWait moving");
  const auto& silent = status.report->silent_ports;
  warn_of_ports(out, Stage::counters, "silent-port", silent,
                "no answer to counter queries from " + some_ports(status.fabric(), silent),
                "try 'perfquery LID PORT'; this host must be a full member of the default partition");
}

void check_limiters(const Status& status, Findings& out) {
  if (status.report == nullptr) return;
  if (const auto& fault = status.report->limiter_fault) {
    out.push_back(
        {Stage::cc,
         Severity::warning,
         "limiters-disagree",
         fmt::format(
             "rate limiters are not used: {} was limited to {:.2f} Gb/s, and its counters showed {:.2f}",
             status.fabric().name(fault->port), fault->limit, fault->measured),
         "they may take another unit, or not act: check them as docs/hardware-acceptance.md says, or set "
         "'rate_limiters: false'",
         {},
         {fault->port}});
  } else if (status.report->limited_ports > 0) {
    out.push_back({Stage::cc, Severity::note, "limiters",
                   fmt::format("ports with a rate limit: {}", status.report->limited_ports)});
  }
}

void check_enforcement(const Status& status, Findings& out) {
  const auto& plans = status.deployment->plan.tenants;
  std::map<std::pair<bool, bool>, std::vector<TenantId>> unheld;  // by cause: on a switch, and with CC
  std::vector<TenantId> exposed;
  for (const TenantId tenant : plans.ids()) {
    const auto& ports = status.deployment->members.ports[tenant];
    if (ports.empty() || tenant == policy::default_tenant) continue;
    if (const PortId link = plans[tenant].weakest_link;
        plans[tenant].enforcement == plan::Enforcement::none) {
      const bool on_switch = status.fabric().node_of(link).is_switch();
      unheld[{on_switch, on_switch && status.deployment->subnet.offer(link).cc}].push_back(tenant);
    }
    if (plan::guarantee_held(*status.deployment, tenant) == false) exposed.push_back(tenant);
    if (!status.deployment->policy.tenants[tenant].capped()) continue;
    std::vector<PortId> uncapped = ports;
    std::erase_if(uncapped,
                  [&](PortId port) { return plan::can_cap(status.deployment->subnet.offer(port)); });
    warn_of_ports(
        out, Stage::guarantees, "cap-not-enforced", uncapped,
        fmt::format("{} of {} is not enforced on {}", status.deployment->policy.tenants[tenant].cap_key(),
                    status.name(tenant), some_ports(status.fabric(), uncapped)),
        "a cap needs the adapter's rate limiters ('rate_limiters: true') or congestion control; else limit "
        "the rate on those hosts",
        {tenant});
  }
  if (!exposed.empty()) {
    const Error& why = plans[exposed.front()].objections.front();
    const std::string all =
        fmt::format("the guarantees of {} are not held. Take ", some_tenants(status, exposed));
    out.push_back(
        {Stage::guarantees, Severity::warning, "guarantee-not-held",
         fmt::format("{}{}: {}", exposed.size() > 1 ? all : "", status.name(exposed.front()), why.what),
         why.remedy, exposed});
  }
  for (auto& [cause, tenants] : unheld) {
    const std::string& reason = plans[tenants.front()].reason;
    const bool alike =
        std::ranges::all_of(tenants, [&](TenantId each) { return plans[each].reason == reason; });
    const std::string whose = alike ? "" : fmt::format(". Take {}", status.name(tenants.front()));
    out.push_back(
        {Stage::guarantees, Severity::warning, "not-enforced",
         fmt::format("nothing holds the share of {}{}: {}", some_tenants(status, tenants), whose, reason),
         "use fewer tenants on those links, more lanes (max_op_vls), or rate_limiters; guaranteed "
         "tenants get lanes first",
         std::move(tenants)});
  }
}

std::string broken_guarantee_remedy(const Status& status, const Tree& tree, TenantId tenant) {
  if (!status.writing) return "let ibshared enforce the policy";
  if (status.measured(tenant).wrong_sl) return "put its traffic on its own SL";
  std::vector<TenantId> strays = tree.causes;
  std::erase_if(strays, [&](TenantId other) { return !status.measured(other).wrong_sl; });
  if (!strays.empty())
    return fmt::format("put the traffic of {} on the right SL", some_tenants(status, strays));
  if (tree.root->slow_receiver) return "mend the slow receiver behind that port";
  const plan::Claim* claim = status.claim(tree.root->port, tenant);
  if (claim != nullptr && !claim->own_lane && !status.deployment->plan.links[tree.root->port]->cc_divides) {
    return "it has no lane of its own there and no congestion control acts: add lanes, or move a job";
  }
  if (claim != nullptr && claim->own_lane)
    return "its lane should hold that, so check the SL of each tenant's jobs on that link";
  return "congestion control should restore it within seconds; if not, give it a lane of its own "
         "(max_op_vls)";
}

void check_guarantees(const Status& status, std::span<const Tree> trees, Findings& out) {
  std::size_t broken = 0;
  for (const Tree& tree : trees) {
    for (const control::TenantOnLink& share : tree.root->tenants) {
      if (status.measured(share.tenant).guarantee_broken_at != tree.root->port) continue;
      ++broken;
      out.push_back({Stage::guarantees,
                     Severity::error,
                     "guarantee-broken",
                     fmt::format("{} wants more and gets {} of its guaranteed {:.1f} Gb/s on {}",
                                 status.name(share.tenant), rate_text(share.range), share.guarantee,
                                 link_name(status.fabric(), tree.root->port)),
                     broken_guarantee_remedy(status, tree, share.tenant),
                     {share.tenant},
                     {tree.root->port}});
    }
  }
  const auto promised = std::ranges::count_if(status.deployment->policy.tenants, &policy::Tenant::guaranteed);
  out.push_back({Stage::guarantees, Severity::note, "guarantees",
                 fmt::format("tenants with a guarantee: {}{}", promised,
                             status.report != nullptr ? fmt::format("; below it now: {}", broken) : "")});
}

void check_congestion(const Status& status, std::span<const Tree> trees, Findings& out) {
  if (status.report == nullptr) return;
  if (trees.empty())
    out.push_back({Stage::congestion, Severity::note, "no-contention", "no link is contended"});
  for (const Tree& tree : trees) {
    out.push_back(root_finding(status, tree));
    if (!tree.victims.empty()) out.push_back(victim_finding(status, tree));
  }
}

}  // namespace

void sort_findings(Findings& findings) {
  std::ranges::stable_sort(
      findings, {}, [](const Finding& finding) { return std::pair(finding.stage, -raw(finding.severity)); });
}

Findings diagnose(const Status& status) {
  const std::vector<Tree> trees = find_trees(status);
  Findings out;
  check_lanes(status, out);
  check_link_widths(status, out);
  check_members(status, out);
  check_service_levels(status, out);
  check_attribution(status, out);
  check_cc(status, out);
  check_limiters(status, out);
  check_counters(status, out);
  check_enforcement(status, out);
  check_guarantees(status, trees, out);
  check_congestion(status, trees, out);
  sort_findings(out);
  return out;
}

}  // namespace ibshare::insight
