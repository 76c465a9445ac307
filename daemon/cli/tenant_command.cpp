#include <fmt/core.h>

#include <algorithm>

#include "cli/change.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::cli {
namespace {

// Each is the policy key of the same name.
const Options tenant_key_options{
    {"--exclude", "MEMBER", "Take these out of its members; may repeat", false, true},
    {"--weight", "N", "Its weight (at first 1)"},
    {"--min", "SHARE|RATE", "Guaranteed on every link that it may cross, like 20% or 10Gb/s"},
    {"--min-per-port", "RATE", "Guaranteed to each member port"},
    {"--max", "RATE", "The most that all its ports together may send"},
    {"--max-per-port", "RATE", "The most that each member port may send"},
    {"--max-wait", "TIME", "The longest wait at each hop's arbiter"},
    {"--serves", "MEMBER", "The ports outside it that it exchanges traffic with, or tenant:NAME; may repeat",
     false, true},
    {"--sl", "N", "Pin its SL"}};

void print_added(const Json& tenant) {
  const auto& expires = tenant.at("expires");
  fmt::print("Tenant {} has SL {} and {}{}.\n", plain(tenant.at("tenant")), tenant.at("sl").dump(),
             counted(tenant.at("ports"), "port"), expires.is_null() ? "" : ", until " + local_time(expires));
}

std::string key_of_option(std::string name) {
  name.erase(0, name.find_first_not_of('-'));
  std::ranges::replace(name, '-', '_');
  return name;
}

Result<Json> typed_keys(const Arguments& arguments) {
  Json keys = Json::object();
  for (const Option& option : tenant_key_options) {
    const std::vector<std::string> values = arguments.all(option.name);
    if (!values.empty())
      keys[key_of_option(option.name)] = values.size() == 1 ? Json(values[0]) : Json(values);
  }
  if (arguments.has("--expires")) {
    IBSHARE_TRY(lifetime, arguments.as("--expires", formats::parse_duration));
    keys["expires_in_s"] = seconds(lifetime);
  }
  return keys;
}

Result<Exit> run_tenant_add(const Arguments& arguments) {
  std::string name = arguments.text("NAME");
  std::string parent = arguments.text("--parent");
  if (const std::size_t slash = name.rfind('/'); slash != std::string::npos && parent.empty()) {
    parent = name.substr(0, slash);
    name.erase(0, slash + 1);
  }
  Json fields{{"name", name}, {"parent", parent}, {"members", arguments.all("--members")}};
  IBSHARE_TRY(keys, typed_keys(arguments));
  // Beside the keys, where the first release's daemon looks for it.
  if (keys.contains("expires_in_s")) fields["expires_in_s"] = keys["expires_in_s"];
  keys.erase("expires_in_s");
  fields["keys"] = std::move(keys);
  return make_change(arguments, "tenant-add", std::move(fields), arguments.has("--wait"), print_added);
}

Result<Exit> run_tenant_update(const Arguments& arguments) {
  IBSHARE_TRY(spec, typed_keys(arguments));
  if (arguments.has("--members")) spec["members"] = arguments.all("--members");
  for (const std::string& typed : arguments.all("--unset")) {
    const auto named = [&](const Option& option) {
      return key_of_option(option.name) == key_of_option(typed);
    };
    const std::string key = key_of_option(typed) == "expires" ? "expires_in_s" : key_of_option(typed);
    if (key != "expires_in_s" && std::ranges::none_of(tenant_key_options, named))
      return fail({"--unset"}, formats::quote(typed) + " cannot be unset",
                  "name an option, like min or expires");
    if (spec.contains(key) && !spec[key].is_null())
      return fail({"--unset"}, formats::quote(typed) + " is also being set", "do one or the other");
    spec[key] = nullptr;
  }
  if (spec.empty()) return fail({}, "no change is given", "see 'ibshare tenant update --help'");
  Json fields{{"tenant", arguments.text("NAME")}, {"spec", std::move(spec)}};
  IBSHARE_CHECK(add_condition(arguments, fields));
  return make_change(arguments, "tenant-update", std::move(fields), arguments.has("--wait"), print_added);
}

void print_tenants(const Json& list) {
  Table table({"TENANT", ">SL", ">PORTS", ">WEIGHT", "GUARANTEE", "FROM", "EXPIRES", "MEMBERS"});
  for (const Json& tenant : list.at("tenants")) {
    const Json& expires = tenant.at("expires");
    const std::string user = tenant.at("user");
    table.add({Cell(tenant.at("name"), Tone::strong), tenant.at("sl"), tenant.at("ports"),
               fmt::format("{:g}", tenant.at("weight").get<double>()),
               guarantee_text(tenant.at("min_share"), tenant.at("min_gbps"), tenant.at("min_per_port_gbps")),
               !tenant.at("added") ? "policy"
               : user.empty()      ? "-"
                                   : user,
               expires.is_null() ? "-" : local_time(expires), listed(tenant.at("members"), 3)});
  }
  fmt::print("{}", table.text());
}

Result<Exit> run_tenant_remove(const Arguments& arguments) {
  Json fields{{"tenant", arguments.text("NAME")}};
  IBSHARE_CHECK(add_condition(arguments, fields));
  return make_change(
      arguments, "tenant-remove", std::move(fields), arguments.has("--wait"),
      [](const Json& removed) { fmt::print("Removed tenant {}.\n", plain(removed.at("tenant"))); });
}

}  // namespace

const Command tenant_command{
    .name = "tenant",
    .summary = "List tenants, or add, change and remove one without editing the policy",
    .subcommands = {
        {"add", "Add a tenant, if its guarantees fit",
         Options{{"NAME", "", "The new tenant", true},
                 {"--members", "MEMBER", "Hosts, a GUID, a partition or a switch, as in a policy; may repeat",
                  false, true},
                 {"--parent", "TENANT", "Divide this tenant's share, not the link"},
                 {"--expires", "TIME", "Remove it after this long, like 90min"}} +
             tenant_key_options + Options{wait_option, timeout_option, json_option},
         run_tenant_add, "ibshare tenant add job42 --members 'gpu[01-08]' --weight 2 --expires 4h"},
        {"list",
         "List every tenant, with its members and who made it",
         {json_option},
         [](const Arguments& arguments) {
           return ask_and_print(arguments, "tenant-list", {}, print_tenants);
         }},
        {"update", "Change what is given of an added tenant, if it still fits",
         Options{{"NAME", "", "The tenant; a nested one is PARENT/NAME", true},
                 {"--members", "MEMBER", "In place of its members; may repeat", false, true},
                 {"--expires", "TIME", "Remove it this long from now"}} +
             tenant_key_options +
             Options{{"--unset", "KEY", "Take away one of the above, like min or expires; may repeat", false,
                      true},
                     condition_option,
                     wait_option,
                     timeout_option,
                     json_option},
         run_tenant_update, "ibshare tenant update job42 --weight 4 --unset min"},
        {"remove",
         "Remove an added tenant, and those added inside it",
         {{"NAME", "", "The tenant; a nested one is PARENT/NAME", true},
          condition_option,
          wait_option,
          timeout_option,
          json_option},
         run_tenant_remove}}};

}  // namespace ibshare::cli
