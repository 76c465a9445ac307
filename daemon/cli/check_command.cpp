#include <fmt/core.h>

#include "cli/offline_ports.hpp"
#include "cli/output.hpp"
#include "cli/plan_summary.hpp"
#include "fabric/names.hpp"
#include "policy/reader.hpp"

namespace ibshare::cli {
namespace {

const Option strict_option{"--strict", "", "Exit 1 unless every guarantee and cap is held"};

// "the guarantee of gold", "the cap of backup"
std::vector<std::string> promises_not_held(const Deployment& offline) {
  std::vector<std::string> promises;
  for (const TenantId id : offline.policy.tenants.ids()) {
    const policy::Tenant& tenant = offline.policy.tenants[id];
    if (plan::guarantee_held(offline, id) == false) promises.push_back("the guarantee of " + tenant.name);
    const auto throttled = [&](PortId port) { return plan::can_cap(offline.subnet.offer(port)); };
    if (tenant.capped() && !std::ranges::all_of(offline.members.ports[id], throttled))
      promises.push_back("the cap of " + tenant.name);
  }
  return promises;
}

std::string cap_text(const policy::Tenant& tenant) {
  std::string text = tenant.max ? fmt::format("{:g} Gb/s", *tenant.max) : "";
  if (tenant.max_per_port)
    text += fmt::format("{}{:g} Gb/s a port", tenant.max ? ", " : "", *tenant.max_per_port);
  return text.empty() ? "-" : text;
}

Result<Exit> check_alone(const Arguments& arguments) {
  for (const Option& option : planning_options(false) + Options{strict_option}) {
    if (arguments.has(option.name)) return fail({option.name}, "this needs a fabric", "give --topology too");
  }
  IBSHARE_TRY(policy, policy::read_policy(arguments.text("FILE")));
  Json json{{"ok", true}, {"tenants", Json::array()}, {"warnings", Json::array()}};
  Table table({"TENANT", ">WEIGHT", "GUARANTEE", "CAP", ">MEMBERS"});
  double promised = 0;
  for (const TenantId id : tenants_to_show(policy)) {
    const policy::Tenant& tenant = policy.tenants[id];
    promised += tenant.parent ? 0 : tenant.min_share;
    table.add({tenant.name, fmt::format("{:g}", tenant.weight),
               guarantee_text(tenant.min_share, tenant.min_gbps, tenant.min_per_port), cap_text(tenant),
               std::to_string(tenant.members.size())});
    json["tenants"].push_back({{"name", tenant.name},
                               {"weight", tenant.weight},
                               {"min_share", tenant.min_share},
                               {"min_gbps", tenant.min_gbps},
                               {"min_per_port_gbps", tenant.min_per_port},
                               {"max_gbps", or_null(tenant.max)},
                               {"max_per_port_gbps", or_null(tenant.max_per_port)}});
  }
  if (promised > 1 + 1e-9) {
    const Error warning{
        {policy.file},
        fmt::format("guarantees total {:g}%, which fits only if no link carries them all", promised * 100),
        "give --topology to find out"};
    warn(warning);
    json["warnings"].push_back(warning.text());
  }
  print_result(arguments, json,
               table.text() +
                   "\nThe policy is well formed. Give --topology to match its members and see if its "
                   "guarantees fit.\n");
  return Exit::fine;
}

Result<Exit> run_check(const Arguments& arguments) {
  if (!arguments.has("--topology")) return check_alone(arguments);
  IBSHARE_TRY(offline, plan_offline(arguments.text("FILE"), arguments));
  if (const auto objection = engine_objection(offline.options, false)) warn(*objection);
  const Result<> admitted = plan::admit(offline);
  const std::vector<std::string> unheld = promises_not_held(offline);
  if (arguments.json()) {
    print_json(summary_json(offline, admitted, arguments));
  } else {
    print_summary(offline, arguments);
    fmt::print("\n{}\n", !admitted        ? paint("The policy does not fit.", Tone::bad)
                         : unheld.empty() ? paint("The policy fits.", Tone::good)
                                          : paint("The policy fits, but this hardware does not hold " +
                                                      some_of(unheld) + ".",
                                                  Tone::caution));
  }
  if (!admitted) return complain(admitted.error(), Exit::no);
  if (unheld.empty() || !arguments.has("--strict")) return Exit::fine;
  return complain({{offline.policy.file}, "not held: " + some_of(unheld), "see each tenant's notes"},
                  Exit::no);
}

}  // namespace

const Command check_command{
    "check", "Check a policy, and with a topology whether its guarantees fit",
    Options{{"FILE", "", "The policy", true}} + planning_options(false) + Options{strict_option, json_option},
    run_check, "ibshare check policy.yaml --topology fabric.topo"};

}  // namespace ibshare::cli
