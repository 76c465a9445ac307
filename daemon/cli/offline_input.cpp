#include "cli/offline_input.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/activity.hpp"
#include "cli/offline_ports.hpp"
#include "cli/output.hpp"
#include "formats/forwarding_tables.hpp"
#include "formats/partitions_file.hpp"
#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "formats/values.hpp"
#include "policy/reader.hpp"
#include "tables/arbiter_fit.hpp"

namespace ibshare::cli {
namespace {

// A map entry that names only the host leaves the adapter's name as it was.
void apply_node_names(Fabric& fabric, const formats::NodeNames& names) {
  for (const auto& [guid, name] : names) {
    const auto node = fabric.find_node(guid);
    if (!node) continue;
    formats::Scanner old(fabric[*node].description);
    old.word();
    const bool keep_rest = !fabric[*node].is_switch() && !old.rest().empty() &&
                           (name.find(' ') == std::string::npos || old.rest().ends_with("Aggregation Node"));
    fabric.describe(*node, keep_rest ? fmt::format("{} {}", name, old.rest()) : name);
  }
}

// Guarantees are added up along routes, so a gap in the tables would hide some.
void warn_of_missing_entries(const Subnet& subnet, const std::string& source) {
  const Fabric& fabric = subnet.fabric;
  const std::vector<PortId> hosts = fabric.host_ports();
  ByNode<bool> is_leaf(fabric.nodes().size());
  for (const PortId host : hosts) is_leaf[fabric[fabric[host].peer].node] = true;
  for (const NodeId node : fabric.switches()) {
    if (!is_leaf[node]) continue;
    const auto lost = std::ranges::find_if(
        hosts, [&](PortId host) { return subnet.routes.next(fabric, node, fabric[host].lid) == no_port; });
    if (lost == hosts.end()) continue;
    return warn({{source},
                 fmt::format("the tables are incomplete: {} has no route to {}, for one",
                             formats::quote(fabric[node].description), fabric.name(*lost)),
                 "dump the topology and the tables again, at the same time"});
  }
}

// The flag's file, or else the one that OpenSM's options name: where they say, or beside them, since both
// may have been copied from the manager's host. Empty if there is none.
std::string file_for(const char* flag, const Arguments& arguments, const formats::OpensmOptions& options,
                     const char* option, const char* by_default = "") {
  if (arguments.has(flag) || !arguments.has("--opensm-conf")) return arguments.text(flag);
  const formats::OpensmOption* set = options.find(option);
  const std::filesystem::path named = set != nullptr ? set->value : by_default;
  const auto folder = std::filesystem::path(arguments.text("--opensm-conf")).parent_path();
  std::error_code ignored;
  for (const auto& path : {folder / named, folder / named.filename()}) {
    if (is_regular_file(path, ignored)) return path;
  }
  // OpenSM's sample options name files in its own folder, and few sites have those.
  if (*flag != '\0' && set != nullptr && named != std::filesystem::path("/etc/opensm") / by_default) {
    warn({set->where, formats::quote(set->value) + " is not here, so what it says is left out",
          fmt::format("put it beside these options, or give {}", flag)});
  }
  return "";
}

Result<> load_names(OfflineSubnet& subnet, const Arguments& arguments) {
  if (const auto file = file_for("--node-name-map", arguments, subnet.options, "node_name_map_name");
      !file.empty()) {
    IBSHARE_TRY(names, formats::read_node_names(file));
    apply_node_names(subnet.fabric, names);
  }
  if (!arguments.has("--virtual-ports")) return {};
  IBSHARE_TRY(ports, formats::parse_file(formats::parse_virtual_ports, arguments.text("--virtual-ports"),
                                         formats::max_virtual_ports_bytes));
  subnet.names.virtual_ports = std::make_shared<const formats::VirtualPorts>(std::move(ports));
  return {};
}

Result<> load_partitions(OfflineSubnet& subnet, const Arguments& arguments) {
  const std::string& file = subnet.partitions_file =
      file_for("--partitions", arguments, subnet.options, "partition_config_file", "partitions.conf");
  if (file.empty()) return {};
  IBSHARE_TRY(bytes, formats::read_file(file, 64 * formats::mebibyte));
  const auto& virtual_ports = subnet.names.virtual_ports;
  IBSHARE_TRY(read, formats::parse_partitions_file(bytes, file, subnet.fabric,
                                                   virtual_ports ? *virtual_ports : formats::VirtualPorts()));
  std::ranges::for_each(read.warnings, warn);
  subnet.partitions = std::move(read.ports);
  subnet.partition_names = std::move(read.names);
  formats::add_partition_sls(formats::to_text(bytes, file).value_or(""), subnet.rules);
  return {};
}

// The SLs that the site uses, and the lanes that OpenSM's options give them.
Result<> load_site(OfflineSubnet& subnet, const Arguments& arguments, const std::string& other_rules) {
  if (const auto file =
          file_for("--partitions", arguments, subnet.options, "partition_config_file", "partitions.conf");
      !file.empty() && subnet.partitions_file.empty()) {
    IBSHARE_TRY(text, formats::read_text_file(file, formats::max_qos_policy_bytes));
    formats::add_partition_sls(text, subnet.rules);
  }
  for (const std::string& file :
       {file_for("", arguments, subnet.options, "qos_policy_file", "qos-policy.conf"), other_rules}) {
    if (std::error_code ignored; !subnet.rules.text.empty() || !std::filesystem::exists(file, ignored))
      continue;
    IBSHARE_TRY(rules, formats::parse_file(formats::parse_site_rules, file, formats::max_qos_policy_bytes));
    rules.sls |= subnet.rules.sls;
    rules.partitions = std::move(subnet.rules.partitions);
    subnet.rules = std::move(rules);
  }
  subnet.site_sls = subnet.rules.sls;
  if (const formats::OpensmOption* own = subnet.options.find("sm_sl"))
    subnet.site_sls.set(formats::parse_c_number(own->value).value_or(0) % sl_count);

  for (const PortId port : subnet.fabric.ports().ids()) {
    const PortCapabilities& offer = subnet.offer(port);
    const bool on_switch = subnet.fabric.node_of(port).is_switch();
    if (subnet.survey.site_tables.contains({on_switch, offer.lanes})) continue;
    // Tables that OpenSM would not take give no SL a lane.
    LaneTables& site = subnet.survey.site_tables[{on_switch, offer.lanes}];
    auto typed = formats::port_from_options(subnet.options, on_switch ? "swe" : "ca", "");
    if (!typed) continue;
    typed->lanes = offer.lanes;
    typed->low_entries = typed->high_entries = std::max<int>(offer.low_entries, 8);
    const tables::FittedPort fitted = tables::fit_to_port(*typed, {});
    site = {fitted.setup.low, fitted.setup.high, *fitted.sl2vl};
  }
  return {};
}

bool names_a_partition(const policy::Policy& policy) {
  return std::ranges::any_of(policy.tenants, [](const policy::Tenant& tenant) {
    const auto has = [](const auto& list) {
      return std::ranges::any_of(list, is_partition, &policy::Member::text);
    };
    return has(tenant.members) || has(tenant.exclude) || has(tenant.serves);
  });
}

}  // namespace

Options naming_options(bool topology_required) {
  return {{"--topology", "FILE",
           "The output of ibnetdiscover or iblinkinfo, ibdiagnet2.db_csv or opensm-subnet.lst",
           topology_required},
          {"--partitions", "FILE", "OpenSM's partitions.conf, for members like pkey:0x0a"},
          {"--node-name-map", "FILE", "Your own names for nodes, by GUID"},
          {"--virtual-ports", "FILE", "opensm-virtualization.dump, for members that are virtual functions"},
          {"--opensm-conf", "FILE", "OpenSM's options: for lanes, routing, and the files that they name"}};
}

Options subnet_options(bool topology_required) {
  return naming_options(topology_required) +
         Options{{"--routes", "PATH",
                  "Forwarding tables from dump_fts, ibroute or OpenSM: a file or a directory"}};
}

Options planning_options(bool topology_required) {
  return subnet_options(topology_required) + port_options();
}

bool is_partition(std::string_view member) { return formats::Scanner(member).take("pkey"); }

Result<int> data_lanes(const Arguments& arguments, int fallback) {
  IBSHARE_TRY(lanes, arguments.integer("--lanes", 1, 15, fallback));
  if (lanes == 15 || (lanes & (lanes - 1)) == 0) return lanes;
  return fail({"--lanes"}, fmt::format("no port has {} data lanes", lanes), "write 1, 2, 4, 8 or 15");
}

Result<OfflineSubnet> load_subnet(const Arguments& arguments, bool partitions_wanted) {
  Activity activity("Reading the topology");
  IBSHARE_TRY(dump, formats::parse_file(formats::parse_dump, arguments.text("--topology"),
                                        formats::max_topology_bytes));
  std::ranges::for_each(dump.warnings, warn);
  OfflineSubnet subnet{{std::move(dump.fabric)}, std::move(dump.ports)};
  if (!subnet.fabric.assign_missing_lids())
    return fail({arguments.text("--topology")}, "there are more ports than LIDs",
                "keep one subnet in a file");
  if (arguments.has("--opensm-conf")) {
    IBSHARE_TRY(options, formats::parse_file(formats::parse_opensm_options, arguments.text("--opensm-conf"),
                                             formats::max_options_bytes));
    subnet.options = std::move(options);
  }
  IBSHARE_CHECK(load_names(subnet, arguments));
  if (partitions_wanted || arguments.has("--partitions")) IBSHARE_CHECK(load_partitions(subnet, arguments));
  if (arguments.has("--routes")) {
    activity.say("Reading the forwarding tables");
    IBSHARE_TRY(routes, formats::read_forwarding_tables(arguments.text("--routes"), subnet.fabric));
    subnet.routes = std::move(routes);
    warn_of_missing_entries(subnet, arguments.text("--routes"));
  }
  return subnet;
}

void warn_of_members(policy::Membership& members, const OfflineSubnet& subnet) {
  for (Error& warning : members.warnings) {
    if (subnet.partitions_file.empty() && formats::lower(warning.what).starts_with("member 'pkey"))
      warning.remedy = "a topology has no partitions, so give --partitions";
    if (!subnet.names.virtual_ports && warning.what.starts_with("member '0x"))
      warning.remedy += "; for a virtual function, give --virtual-ports";
    warn(warning);
  }
}

Result<PortId> find_host(const policy::HostIndex& index, const Fabric& fabric, std::string_view name) {
  IBSHARE_TRY(match, index.find(name));
  if (match.ports.empty())
    return fail({}, "no host port is called " + formats::quote(name), index.advice(match));
  const Node& first = fabric.node_of(match.ports.front());
  for (const PortId port : match.ports) {
    const Node& other = fabric.node_of(port);
    const bool same_host = other.description != first.description &&
                           formats::lower(other.host_name()) == formats::lower(first.host_name());
    if (other.guid == first.guid || same_host) continue;
    return fail(
        {},
        fmt::format("{} names {}, not one host", formats::quote(name), counted(match.ports.size(), "port")),
        "write a GUID, or give --node-name-map");
  }
  return match.ports.front();
}

Result<OfflinePlan> plan_offline(const std::string& policy_file, const Arguments& arguments,
                                 const plan::SlAssignment& sls, const std::string& other_rules,
                                 Routes (*route)(const Fabric&)) {
  IBSHARE_TRY(text, formats::read_text_file(policy_file, formats::max_yaml_bytes));
  IBSHARE_TRY(policy,
              while_saying("Reading the policy", [&] { return policy::parse_policy(text, policy_file); }));
  IBSHARE_TRY(loaded, load_subnet(arguments, names_a_partition(policy)));
  const auto subnet = std::make_shared<OfflineSubnet>(std::move(loaded));
  IBSHARE_TRY(basis, survey_from_files(*subnet, arguments));
  IBSHARE_CHECK(load_site(*subnet, arguments, other_rules));
  if (!subnet->partitions_file.empty())
    basis.facts.push_back(
        {"partitions", counted(subnet->partitions.size(), "partition"), subnet->partitions_file});
  std::ranges::for_each(formats::unmodelled_options(subnet->options), warn);
  Activity activity("Computing routes");
  if (!arguments.has("--routes")) subnet->routes = route(subnet->fabric);
  activity.say("Planning");
  IBSHARE_TRY(planned, plan::deploy(subnet, std::move(policy), subnet->names, sls));
  std::ranges::copy(plan::surprises(planned), std::back_inserter(planned.members.warnings));
  warn_of_members(planned.members, *subnet);
  return OfflinePlan{std::move(planned), std::move(basis), subnet->options, subnet->rules, std::move(text)};
}

}  // namespace ibshare::cli
