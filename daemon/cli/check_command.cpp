#include <fmt/core.h>

#include "cli/output.hpp"
#include "cli/plan_summary.hpp"
#include "policy/reader.hpp"

namespace ibshare::cli {
namespace {

Result<Exit> check_alone(const Arguments& arguments) {
  for (const Option& option : planning_options(false)) {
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
               guarantee_text(tenant.min_share, tenant.min_gbps, tenant.min_per_port),
               tenant.max_per_port ? fmt::format("{:g} Gb/s a port", *tenant.max_per_port) : "-",
               std::to_string(tenant.members.size())});
    json["tenants"].push_back({{"name", tenant.name},
                               {"weight", tenant.weight},
                               {"min_share", tenant.min_share},
                               {"min_gbps", tenant.min_gbps},
                               {"min_per_port_gbps", tenant.min_per_port},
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
  const Result<> admitted = plan::admit(offline);
  if (arguments.json()) {
    print_json(summary_json(offline, admitted, arguments));
  } else {
    print_summary(offline, arguments);
    fmt::print("\n{}\n", !admitted ? paint("The policy does not fit.", Tone::bad)
                                   : paint("The policy fits.", Tone::good));
  }
  return !admitted ? complain(admitted.error(), Exit::no) : Exit::fine;
}

}  // namespace

const Command check_command{
    "check", "Check a policy, and with a topology whether its guarantees fit",
    Options{{"FILE", "", "The policy", true}} + planning_options(false) + Options{json_option}, run_check,
    "ibshare check policy.yaml --topology fabric.topo"};

}  // namespace ibshare::cli
