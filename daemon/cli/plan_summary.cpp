#include "cli/plan_summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/missing_cc.hpp"
#include "cli/offline_ports.hpp"

namespace ibshare::cli {
namespace {

std::vector<Cell> summary_row(const Deployment& offline, TenantId id) {
  const policy::Tenant& tenant = offline.policy.tenants[id];
  const plan::TenantPlan& planned = offline.plan.tenants[id];
  std::vector<Cell> row{tenant.name, std::to_string(raw(planned.sl)),
                        std::to_string(offline.members.ports[id].size()), fmt::format("{:g}", tenant.weight),
                        guarantee_text(tenant.min_share, tenant.min_gbps, tenant.min_per_port)};
  if (planned.tightest_link == no_port) {
    row.insert(row.end(), {"-", "-", "-", "-", {"crosses no link", Tone::caution}});
    return row;
  }
  const Fabric& fabric = offline.subnet.fabric;
  row.insert(row.end(),
             {percent(planned.share_asked),
              {percent(planned.share_programmed),
               planned.share_programmed < 0.9 * planned.share_asked ? Tone::caution : Tone::plain},
              fmt::format("{} or {:.1f} Gb/s", percent(planned.headroom_share), planned.headroom_gbps),
              {std::string(to_string(planned.enforcement)),
               planned.enforcement == plan::Enforcement::none ? Tone::bad : Tone::good},
              fmt::format("{} ({})", fabric.name(planned.tightest_link),
                          to_string(fabric[planned.tightest_link].link))});
  return row;
}

// In place of each tenant's own note, which JSON keeps.
void print_missing_cc(const Deployment& offline) {
  const std::vector<PortId>& hosts = offline.hosts->ports();
  const auto lacks = [&](PortId port) { return !plan::can_cap(offline.subnet.offer(port)); };
  const auto lacking = std::ranges::count_if(hosts, lacks);
  if (lacking == 0) return;
  std::vector<std::string> uncapped;
  for (const TenantId id : offline.policy.tenants.ids()) {
    const policy::Tenant& tenant = offline.policy.tenants[id];
    if (tenant.capped() && std::ranges::any_of(offline.members.ports[id], lacks))
      uncapped.push_back(fmt::format("{} of {}", tenant.cap_key(), tenant.name));
  }
  fmt::print(
      "\nThere is {} on {} of {} host ports, such as {}: they can gain by sending on another tenant's "
      "SL{}.\n",
      missing_cc, lacking, hosts.size(), offline.subnet.fabric.name(*std::ranges::find_if(hosts, lacks)),
      uncapped.empty() ? "" : ", and " + listed(uncapped, 4) + " is not enforced there");
}

// Without this, nothing would explain why ACHIEVABLE adds up to less than the link.
void print_kept_sls(const Deployment& offline) {
  std::vector<std::string> sls;
  for (std::size_t sl = 1; sl < sl_count; ++sl) {
    if (offline.plan.kept_sls[sl]) sls.push_back(std::to_string(sl));
  }
  if (sls.empty()) return;
  fmt::print(
      "SL {}: reserved, or used by SHARP or the site's own rules. Where that keeps a lane, it counts as busy "
      "too.\n",
      listed(sls));
}

// Tenants with the same thing to say share a line.
void print_plan_notes(const Deployment& offline) {
  std::map<std::string, std::vector<std::string>> tenants_by_note;
  const bool any_cc = std::ranges::any_of(offline.subnet.survey.capabilities, &PortCapabilities::cc);
  for (const TenantId id : tenants_to_show(offline.policy)) {
    const plan::TenantPlan& planned = offline.plan.tenants[id];
    std::vector<std::string> notes = planned.notes;
    std::erase_if(notes, tells_of_missing_cc);
    if (planned.enforcement != plan::Enforcement::hardware)
      notes.push_back(any_cc ? planned.reason : without_missing_cc(planned.reason));
    for (const std::string& note : notes) tenants_by_note[note].push_back(offline.policy.tenants[id].name);
  }
  constexpr std::size_t most_notes = 12;
  std::size_t shown = 0;
  for (auto& [note, names] : tenants_by_note) {
    if (shown++ == most_notes)
      return fmt::print("... and {}; --json has all.\n",
                        counted(tenants_by_note.size() - most_notes, "more note"));
    const std::string who = listed(names, names.size() <= 4 ? 4 : 1);
    fmt::print("{}{}: {}\n", shown == 1 ? "\n" : "", paint(who, Tone::strong), printable(note));
  }
}

Json link_json(const Fabric& fabric, PortId port) {
  if (port == no_port) return nullptr;
  return {{"node_guid", to_string(fabric.node_of(port).guid)},
          {"port", fabric[port].number},
          {"name", fabric.name(port)},
          {"gbps", fabric[port].link.gbps()}};
}

}  // namespace

std::vector<TenantId> tenants_to_show(const policy::Policy& policy) {
  std::vector<TenantId> ids;
  for (const TenantId id : policy.tenants.ids()) ids.push_back(id);
  std::ranges::rotate(ids, ids.begin() + 1);
  return ids;
}

Json sources_json(const Basis& basis) {
  Json json;
  for (const Basis::Fact& fact : basis.facts)
    json[fact.key] = fact.source.empty() ? Json() : Json(fact.source);
  return json;
}

void print_basis(const OfflinePlan& offline, const Arguments& arguments) {
  const Fabric& fabric = offline.subnet.fabric;
  fmt::print("Fabric:  {}, {}\n", counted(fabric.switches().size(), "switch", "switches"),
             counted(fabric.host_ports().size(), "host port"));
  fmt::print("Ports:   {}\n", basis_text(offline.basis));
  fmt::print("Routes:  {}\n", offline.paths ? "adaptive, over every shortest path"
                              : !arguments.has("--routes")
                                  ? "computed here, and balanced; give --routes to use the fabric's own"
                                  : "the fabric's own");
}

void print_summary(const OfflinePlan& offline, const Arguments& arguments) {
  print_basis(offline, arguments);
  Table table({"TENANT", ">SL", ">PORTS", ">WEIGHT", "GUARANTEE", ">ASKED", ">ACHIEVABLE", ">COULD ADD",
               "HELD BY", "TIGHTEST LINK"});
  for (const TenantId id : tenants_to_show(offline.policy)) table.add(summary_row(offline, id));
  fmt::print("\n{}\nShares are of the tightest link, with every tenant that may cross it busy.\n",
             table.text());
  print_kept_sls(offline);
  print_plan_notes(offline);
  print_missing_cc(offline);
  if (!offline.paths && std::ranges::any_of(offline.policy.tenants, [](const policy::Tenant& tenant) {
        return tenant.min_per_port > 0;
      })) {
    fmt::print(
        "\nmin_per_port is added up along these routes. If routing is adaptive, give --adaptive-routing.\n");
  }
}

Json summary_json(const OfflinePlan& offline, const Result<>& admitted, const Arguments& arguments) {
  const Fabric& fabric = offline.subnet.fabric;
  const PortCapabilities& assumed = offline.basis.common;
  Json out{{"ok", admitted.has_value()},
           {"refusal", !admitted ? Json(admitted.error().text()) : Json()},
           {"fabric", {{"switches", fabric.switches().size()}, {"host_ports", fabric.host_ports().size()}}},
           {"assumed",
            {{"lanes", assumed.lanes},
             {"entries", assumed.low_entries},
             {"cc", assumed.cc},
             {"rate_limiters", assumed.rate_limits},
             {"lanes_by_input", assumed.by_input},
             {"adaptive_routing", offline.subnet.survey.adaptive}}},
           {"sources", sources_json(offline.basis)},
           {"routes", !arguments.has("--routes") ? "computed" : "given"},
           {"tenants", Json::array()},
           {"overbooked", Json::array()},
           {"warnings", warnings_given()}};
  for (const TenantId id : tenants_to_show(offline.policy)) {
    const plan::TenantPlan& planned = offline.plan.tenants[id];
    out["tenants"].push_back({{"name", offline.policy.tenants[id].name},
                              {"sl", raw(planned.sl)},
                              {"ports", offline.members.ports[id].size()},
                              {"weight", offline.policy.tenants[id].weight},
                              {"share_asked", planned.share_asked},
                              {"share_programmed", planned.share_programmed},
                              {"tightest_link", link_json(fabric, planned.tightest_link)},
                              {"headroom_share", planned.headroom_share},
                              {"headroom_gbps", planned.headroom_gbps},
                              {"enforcement", to_string(planned.enforcement)},
                              {"guarantee_held", or_null(plan::guarantee_held(offline, id))},
                              {"reason", planned.reason},
                              {"notes", planned.notes}});
  }
  for (const plan::Overbooking& link : offline.plan.overbooked) {
    out["overbooked"].emplace_back(link_json(fabric, link.port))["promised_gbps"] = link.promised;
  }
  return out;
}

}  // namespace ibshare::cli
