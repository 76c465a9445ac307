#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "cli/client.hpp"
#include "cli/offline_ports.hpp"
#include "cli/plan_summary.hpp"
#include "formats/port_tables.hpp"
#include "formats/qos_policy_file.hpp"
#include "formats/text.hpp"
#include "plan/link_plan.hpp"
#include "plan/tenant_tree.hpp"

namespace ibshare::cli {
namespace {

// OpenSM gives every port the same table, so plan one link that every tenant crosses, with the largest
// fraction that it is guaranteed anywhere. The slowest link makes wait bounds tightest.
plan::LinkPlan fabric_wide_link(const OfflinePlan& offline) {
  const Fabric& fabric = offline.subnet.fabric;
  std::map<TenantId, double> floors;
  ByTenant<bool> sends(offline.policy.tenants.size(), false);
  plan::LinkSituation link{.capacity = std::numeric_limits<Gbps>::max(), .port = offline.basis.common};
  for (const PortId port : fabric.ports().ids()) {
    if (!offline.plan.links[port]) continue;
    link.capacity = std::min(link.capacity, fabric[port].link.gbps());
    for (const plan::Claim& claim : offline.plan.links[port]->claims) {
      floors[claim.tenant] = std::max(floors[claim.tenant], claim.guarantee / fabric[port].link.gbps());
      if (claim.sends) sends[claim.tenant] = true;
    }
  }
  for (const auto& [tenant, floor] : floors) link.crossings.push_back({tenant, floor * link.capacity});
  SiteTables site = offline.subnet.survey.site_tables;
  const auto site_lanes =
      plan::site_lanes(site[{true, link.port.lanes}], offline.plan.kept_sls, offline.policy.reserved_sls);
  link.site_lanes = &site_lanes;
  ByTenant<Sl> sls;
  for (const plan::TenantPlan& tenant : offline.plan.tenants) sls.push_back(tenant.sl);
  plan::LinkPlan planned = plan::plan_link(link, offline.policy, sls, sends);

  for (const plan::Claim& claim : planned.claims) {
    const policy::Tenant& tenant = offline.policy.tenants[claim.tenant];
    const auto warn_tenant = [&](const std::string& what) {
      warn({{offline.policy.file, tenant.line}, what, "run ibshared for that"});
    };
    if (claim.programmed < floors[claim.tenant] - 1e-6) {
      warn_tenant(fmt::format("one table for all ports gives {} {}, not its guarantee of {}", tenant.name,
                              percent(claim.programmed), percent(floors[claim.tenant])));
    } else if (tenant.guaranteed() && claim.sends && !claim.own_lane) {
      warn_tenant(fmt::format("{} shares a lane, so OpenSM alone cannot hold its guarantee", tenant.name));
    }
    if (tenant.capped() && !link.port.rate_limits) {
      warn({{offline.policy.file, tenant.line},
            "OpenSM alone cannot cap " + tenant.name,
            "run ibshared for that, or give --rate-limiters for NVIDIA's subnet manager"});
    }
  }
  return planned;
}

void warn_of_unseen_rules(const OfflinePlan& offline) {
  const formats::OpensmOption* named = offline.options.find("qos_policy_file");
  // OpenSM's sample options name this one, and few sites have it.
  if (named == nullptr || !offline.rules.file.empty() || named->value == "/etc/opensm/qos-policy.conf")
    return;
  warn({named->where, formats::quote(named->value) + " is not here, so any rules in it will stop applying",
        "put it beside these options, or copy its rules above IBShare's block in the new file"});
}

// OpenSM ignores the partitions' SLs once it has a QoS policy, so ours must repeat them.
std::string carried_over(const formats::SiteRules& rules) {
  std::string text;
  if (!rules.text.empty())
    text = "The rules of " + printable(rules.file) + " are carried over, and come first.\n";
  if (rules.partitions.empty() && !rules.default_sl)
    text += "If your partitions.conf sets an SL, give --partitions, or its paths will get SL 0.\n";
  return text;
}

// Open connections keep their SLs, so a running daemon's must not be given out anew.
plan::SlAssignment running_sls() {
  plan::SlAssignment sls;
  const Json status = ask_if_running("status");
  for (const Json& tenant : status.is_object() ? status.at("tenants") : Json::array()) {
    if (tenant.at("sl").is_number()) sls[tenant.at("name")] = tenant.at("sl").get<Sl>();
  }
  return sls;
}

// As under CC, an SL has the tightest cap of the port's tenants on it, and one that is no tenant's the
// tightest of all. That of a tenant that only serves the port has none.
std::map<Guid, RateLimits> even_limits(const Deployment& offline) {
  std::map<Guid, RateLimits> ports;
  for (const PortId port : offline.hosts->ports()) {
    std::map<Sl, Gbps> caps;
    Gbps tightest = plan::unlimited;
    for (const TenantId id : offline.members.tenants[port]) {
      const Gbps cap = plan::even_cap_of(offline.policy, offline.members, id);
      Gbps& on_sl = caps.try_emplace(offline.plan.tenants[id].sl, cap).first->second;
      on_sl = std::min(on_sl, cap);
      tightest = std::min(tightest, cap);
    }
    for (const TenantId id : offline.members.services[port])
      caps.try_emplace(offline.plan.tenants[id].sl, plan::unlimited);
    for (std::uint8_t sl = 0; sl < sl_count; ++sl) {
      const double mbps = 1000 * (caps.contains(Sl{sl}) ? caps[Sl{sl}] : tightest) + 1e-6;
      // Rounded down, but never to 0, which is unlimited.
      if (mbps <= max_rate_limit)
        ports[offline.subnet.fabric[port].guid][sl] = static_cast<std::uint32_t>(std::max(mbps, 1.0));
    }
  }
  return ports;
}

// The options, set within the operator's own opensm.conf if that is given.
Result<std::string> exported_options(const Arguments& arguments, const formats::OpensmOptions& existing,
                                     const LaneTables& tables, const std::filesystem::path& policy_file,
                                     const std::optional<std::string>& limits_file) {
  const auto site = formats::port_from_options(existing, "swe", "");
  formats::OptionValues values{
      {"qos", "TRUE"},
      {"qos_policy_file", policy_file.string()},
      {"qos_high_limit", std::to_string(tables.high.empty() || !site ? 0 : *site->high_limit)},
      {"qos_vlarb_high", tables.high.empty() ? "0:0" : formats::format_vlarb(tables.high)},
      {"qos_vlarb_low", formats::format_vlarb(tables.low)},
      {"qos_sl2vl", formats::format_sl2vl(tables.sl2vl)}};
  std::string text = "# Written by 'ibshare export'.\n";
  if (arguments.has("--opensm-conf")) {
    IBSHARE_TRY(given, formats::read_text_file(arguments.text("--opensm-conf"), formats::max_options_bytes));
    text = std::move(given);
  }
  if (limits_file) values.emplace_back("enhanced_qos_policy_file", *limits_file);
  // Those for a type of port would override ours.
  for (const char* type : {"ca", "swe", "rtr", "sw2sw"}) {
    for (const std::string_view name : {"high_limit", "vlarb_high", "vlarb_low", "sl2vl"}) {
      const std::string option = fmt::format("qos_{}_{}", type, name);
      if (existing.find(option) != nullptr)
        values.emplace_back(option, name == "high_limit" ? "-1" : "(null)");
    }
  }
  return formats::with_options(text, values);
}

Result<Exit> run_export(const Arguments& arguments) {
  const auto directory = std::filesystem::absolute(arguments.text("--output")).lexically_normal();
  const auto policy_file = directory / "qos-policy.conf";
  const plan::SlAssignment running = running_sls();
  IBSHARE_TRY(offline, plan_offline(arguments.text("--policy"), arguments, running, policy_file));
  if (const auto objection = engine_objection(offline.options, true)) return complain(*objection, Exit::no);
  if (const auto objection = engine_objection(offline.options, false)) warn(*objection);
  warn_of_unseen_rules(offline);
  const Result<> admitted = plan::admit(offline);
  if (!admitted) return complain(admitted.error(), Exit::no);
  const plan::LinkPlan link = fabric_wide_link(offline);
  const LaneTables tables = link.tables ? *link.tables : LaneTables{.low = {{Vl{0}, 64}}};

  // Without the operator's options to build on, the name must not be that of a file they may have there.
  const auto options_file = directory / (arguments.has("--opensm-conf") ? "opensm.conf" : "opensm-qos.conf");
  if (directory.string().find_first_of("#\n") != std::string::npos)
    return fail({"--output"}, "OpenSM cannot read a path that holds '#'", "choose another");
  std::optional<std::string> limits_file;
  if (arguments.has("--rate-limiters")) limits_file = directory / "enhanced-qos.conf";
  if (const auto* own = offline.options.find("enhanced_qos_policy_file");
      own != nullptr && limits_file && own->value != *limits_file) {
    warn({own->where, "the limits in " + formats::quote(own->value) + " will stop applying",
          "add those that you need to " + *limits_file});
  }
  IBSHARE_TRY(options, exported_options(arguments, offline.options, tables, policy_file, limits_file));
  std::error_code failure;
  std::filesystem::create_directories(directory, failure);
  if (failure)
    return fail({directory.string()}, "cannot make this directory: " + failure.message(),
                "check the path and its permissions");
  IBSHARE_CHECK(formats::write_file_atomically(
      policy_file, formats::format_qos_policy(offline.rules, plan::path_rules(offline))));
  if (limits_file)
    IBSHARE_CHECK(
        formats::write_file_atomically(*limits_file, formats::format_enhanced_qos(even_limits(offline))));
  IBSHARE_CHECK(formats::write_file_atomically(options_file, options));

  Json json{{"options_file", options_file.string()},
            {"qos_policy_file", policy_file.string()},
            {"enhanced_qos_file", or_null(limits_file)},
            {"sources", sources_json(offline.basis)},
            {"warnings", warnings_given()},
            {"sls_from_daemon", !running.empty()},
            {"tenants", Json::array()}};
  Table table({"TENANT", ">SL", ">LANE", ">ASKED", ">GETS", ""});
  for (const plan::Claim& claim : link.claims) {
    const std::string& name = offline.policy.tenants[claim.tenant].name;
    const Sl sl = offline.plan.tenants[claim.tenant].sl;
    table.add({name,
               std::to_string(raw(sl)),
               claim.sends ? std::to_string(raw(claim.vl)) : "-",
               percent(claim.asked),
               percent(claim.programmed),
               {claim.sends && !claim.own_lane ? "only if those on its lane divide it fairly" : "",
                Tone::caution}});
    json["tenants"].push_back({{"name", name},
                               {"sl", raw(sl)},
                               {"share_asked", claim.asked},
                               {"share_programmed", claim.programmed}});
  }
  print_result(
      arguments, json,
      fmt::format(
          "Ports:   {}\n\n{}\n{}{}Shares are of a link on which every tenant is busy. Wrote\n  {}\n  {}\n{}",
          basis_text(offline.basis), table.text(),
          running.empty() ? "" : "The SLs are those of the running ibshared.\n", carried_over(offline.rules),
          printable(options_file.string()), printable(policy_file.string()),
          limits_file ? "  " + printable(*limits_file) + "\n" : ""));
  return Exit::fine;
}

}  // namespace

const Command export_command{"export", "Write OpenSM's QoS options and a qos-policy.conf for a policy",
                             Options{{"--policy", "FILE", "The policy", true},
                                     {"--output", "DIR",
                                      "Where to write qos-policy.conf, opensm-qos.conf or a copy of "
                                      "--opensm-conf, and with --rate-limiters enhanced-qos.conf",
                                      true}} +
                                 planning_options(true) + Options{json_option},
                             run_export,
                             "ibshare export --topology fabric.topo --policy policy.yaml --output qos"};

}  // namespace ibshare::cli
