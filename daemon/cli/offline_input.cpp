#include "cli/offline_input.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/activity.hpp"
#include "cli/output.hpp"
#include "formats/forwarding_tables.hpp"
#include "formats/partitions_file.hpp"
#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "policy/reader.hpp"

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

Result<PortCapabilities> assumed_capabilities(const Arguments& arguments) {
  IBSHARE_TRY(lanes, data_lanes(arguments, 8));
  IBSHARE_TRY(entries, arguments.integer("--entries", 1, 64, 8));
  IBSHARE_TRY(by_input, arguments.as("--lanes-by-input", formats::parse_bool, "true"));
  const bool cc = arguments.has("--cc");
  return PortCapabilities{static_cast<std::uint8_t>(lanes),
                          static_cast<std::uint8_t>(entries),
                          static_cast<std::uint8_t>(entries),
                          true,
                          cc,
                          static_cast<std::uint16_t>(cc ? 128 : 0),
                          by_input,
                          false,
                          arguments.has("--rate-limiters")};
}

}  // namespace

Options subnet_options(bool topology_required) {
  return {{"--topology", "FILE", "The output of ibnetdiscover", topology_required},
          {"--routes", "PATH", "Forwarding tables from dump_fts, ibroute or OpenSM: a file or a directory"},
          {"--partitions", "FILE", "OpenSM's partitions.conf, for members like pkey:0x0a"},
          {"--node-name-map", "FILE", "Your own names for nodes, by GUID"}};
}

Options planning_options(bool topology_required) {
  return subnet_options(topology_required) +
         Options{
             {"--lanes", "N", "Data lanes of each port (default 8); OperVLs in smpquery portinfo"},
             {"--entries", "N", "Entries of each arbitration table (default 8)"},
             {"--cc", "", "Assume that every device has standard congestion control"},
             {"--rate-limiters", "", "Assume that every adapter has rate limiters, and that they are used"},
             {"--adaptive-routing", "", "Assume that packets may take any shortest path"},
             {"--lanes-by-input", "true|false",
              "Whether a switch can choose a lane by input port (default true)"}};
}

Result<int> data_lanes(const Arguments& arguments, int fallback) {
  IBSHARE_TRY(lanes, arguments.integer("--lanes", 1, 15, fallback));
  if (lanes == 15 || (lanes & (lanes - 1)) == 0) return lanes;
  return fail({"--lanes"}, fmt::format("no port has {} data lanes", lanes), "write 1, 2, 4, 8 or 15");
}

Result<Subnet> load_subnet(const Arguments& arguments) {
  Activity activity("Reading the topology");
  IBSHARE_TRY(fabric, formats::read_topology(arguments.text("--topology")));
  Subnet subnet{std::move(fabric)};
  if (!subnet.fabric.assign_missing_lids())
    return fail({arguments.text("--topology")}, "there are more ports than LIDs",
                "keep one subnet in a file");
  if (arguments.has("--node-name-map")) {
    IBSHARE_TRY(names, formats::read_node_names(arguments.text("--node-name-map")));
    apply_node_names(subnet.fabric, names);
  }
  if (arguments.has("--partitions")) {
    IBSHARE_TRY(partitions, formats::parse_file(formats::parse_partitions, arguments.text("--partitions"),
                                                64 * formats::mebibyte, subnet.fabric));
    subnet.partitions = std::move(partitions);
  }
  if (arguments.has("--routes")) {
    activity.say("Reading the forwarding tables");
    IBSHARE_TRY(routes, formats::read_forwarding_tables(arguments.text("--routes"), subnet.fabric));
    subnet.routes = std::move(routes);
    warn_of_missing_entries(subnet, arguments.text("--routes"));
  }
  return subnet;
}

void warn_of_members(policy::Membership& members, const Arguments& arguments) {
  for (Error& warning : members.warnings) {
    if (!arguments.has("--partitions") && formats::lower(warning.what).starts_with("member 'pkey"))
      warning.remedy = "a topology has no partitions, so give --partitions";
    warn(warning);
  }
}

Result<PortId> find_host(const policy::HostIndex& index, const Fabric& fabric, std::string_view name) {
  std::string member(name);
  if (const std::size_t slash = member.find('/'); slash != std::string::npos) member[slash] = ' ';
  IBSHARE_TRY(match, index.find(member));
  if (match.ports.empty())
    return fail({}, "no host port is called " + formats::quote(name),
                "write the first word of its description, or its GUID");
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

Result<Deployment> plan_offline(const std::string& policy_file, const Arguments& arguments) {
  IBSHARE_TRY(assumed, assumed_capabilities(arguments));
  IBSHARE_TRY(policy, while_saying("Reading the policy", [&] { return policy::read_policy(policy_file); }));
  IBSHARE_TRY(subnet, load_subnet(arguments));
  Activity activity("Computing routes");
  if (!arguments.has("--routes")) subnet.routes = balanced_shortest_paths(subnet.fabric);
  activity.say("Planning");
  subnet.survey.capabilities.assign(subnet.fabric.ports().size(), assumed);
  subnet.survey.adaptive = arguments.has("--adaptive-routing");
  auto planned = plan::deploy(std::make_shared<const Subnet>(std::move(subnet)), std::move(policy));
  if (planned) warn_of_members(planned->members, arguments);
  return planned;
}

}  // namespace ibshare::cli
