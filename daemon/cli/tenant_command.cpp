#include <fmt/core.h>

#include <algorithm>

#include "cli/change.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::cli {
namespace {

// Each is the policy key of the same name.
const Options tenant_key_options{
    {"--exclude", "MEMBER", "Take these out of its members"},
    {"--weight", "N", "Its weight (default 1)"},
    {"--min", "SHARE|RATE", "Guaranteed on every link that it may cross, like 20% or 10Gb/s"},
    {"--min-per-port", "RATE", "Guaranteed to each member port"},
    {"--max", "RATE", "The most that all its ports together may send"},
    {"--max-per-port", "RATE", "The most that each member port may send"},
    {"--max-wait", "TIME", "The longest wait at each hop's arbiter"},
    {"--serves", "MEMBER", "The ports outside it that it exchanges traffic with, or tenant:NAME"},
    {"--sl", "N", "Pin its SL"}};

void print_added(const Json& tenant) {
  const auto& expires = tenant.at("expires");
  fmt::print("Tenant {} has SL {} and {}{}.\n", plain(tenant.at("tenant")), tenant.at("sl").dump(),
             counted(tenant.at("ports"), "port"), expires.is_null() ? "" : ", until " + local_time(expires));
}

Result<Exit> run_tenant_add(const Arguments& arguments) {
  std::string name = arguments.text("NAME");
  std::string parent = arguments.text("--parent");
  if (const std::size_t slash = name.rfind('/'); slash != std::string::npos && parent.empty()) {
    parent = name.substr(0, slash);
    name.erase(0, slash + 1);
  }
  Json fields{{"name", name}, {"parent", parent}, {"members", arguments.all("--members")}};
  for (const Option& option : tenant_key_options) {
    std::string key = option.name.substr(2);
    std::ranges::replace(key, '-', '_');
    if (arguments.has(option.name)) fields["keys"][key] = arguments.text(option.name);
  }
  if (arguments.has("--expires")) {
    IBSHARE_TRY(lifetime, arguments.as("--expires", formats::parse_duration));
    fields["expires_in_s"] = seconds(lifetime);
  }
  return make_change(arguments, "tenant-add", std::move(fields), arguments.has("--wait"), print_added);
}

Result<Exit> run_tenant_remove(const Arguments& arguments) {
  return make_change(
      arguments, "tenant-remove", {{"tenant", arguments.text("NAME")}}, arguments.has("--wait"),
      [](const Json& removed) { fmt::print("Removed tenant {}.\n", plain(removed.at("tenant"))); });
}

}  // namespace

const Command tenant_command{
    .name = "tenant",
    .summary = "Add or remove a tenant without editing the policy",
    .subcommands = {
        {"add", "Add a tenant, if its guarantees fit",
         Options{{"NAME", "", "The new tenant", true},
                 {"--members", "MEMBER", "Hosts, a GUID, a partition or a switch, as in a policy; may repeat",
                  false, true},
                 {"--parent", "TENANT", "Divide this tenant's share, not the link"},
                 {"--expires", "TIME", "Remove it after this long, like 90min"}} +
             tenant_key_options + Options{wait_option, timeout_option, json_option},
         run_tenant_add, "ibshare tenant add job42 --members 'gpu[01-08]' --weight 2 --expires 4h"},
        {"remove",
         "Remove an added tenant, and those added inside it",
         {{"NAME", "", "The tenant; a nested one is PARENT/NAME", true},
          wait_option,
          timeout_option,
          json_option},
         run_tenant_remove}}};

}  // namespace ibshare::cli
