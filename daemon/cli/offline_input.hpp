#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "fabric/balanced_routes.hpp"
#include "formats/opensm_options.hpp"
#include "formats/qos_policy_file.hpp"
#include "formats/topology_file.hpp"
#include "plan/deployment.hpp"
#include "policy/members.hpp"

// The files that stand in for a running subnet.
namespace ibshare::cli {

// The files that say which ports there are and what they are called.
Options naming_options(bool topology_required);
// Those, and --routes.
Options subnet_options(bool topology_required);
// Those, and what the ports offer.
Options planning_options(bool topology_required);

// The value of --lanes, which must be a number of data lanes that a port can have.
Result<int> data_lanes(const Arguments& arguments, int fallback);

// Every switch and end port has a LID, and descriptions follow the node-name-map. Capabilities are empty, and
// so are the routes without --routes.
struct OfflineSubnet : Subnet {
  ByPort<formats::PortFacts> facts;
  formats::OpensmOptions options;  // empty without --opensm-conf
  policy::OtherNames names;
  std::string partitions_file;  // empty if none was read
  std::map<std::uint16_t, std::string> partition_names;
  formats::SiteRules rules;  // the partitions' SLs; for a plan, also the QoS policy that the options name
};

bool is_partition(std::string_view member);

// Files that an --opensm-conf names are read too, its partitions only if they are wanted.
Result<OfflineSubnet> load_subnet(const Arguments& arguments, bool partitions_wanted = false);

// Prints the warnings, with remedies that suit a subnet read from files.
void warn_of_members(policy::Membership& members, const OfflineSubnet& subnet);

// One port, by "gpu01", "gpu01/mlx5_1" or a GUID. A host with several gives its first. Errors have no
// location.
Result<PortId> find_host(const policy::HostIndex& index, const Fabric& fabric, std::string_view name);

// What a plan from files takes the ports to offer, and where each of those facts comes from.
struct Basis {
  struct Fact {
    std::string key;  // in JSON
    std::string text;
    std::string source;  // a file or a flag; empty for an assumption
  };
  PortCapabilities common;  // what all ports offer, those without lanes aside
  std::vector<Fact> facts;
};

struct OfflinePlan : Deployment {
  Basis basis;
  formats::OpensmOptions options;
  formats::SiteRules rules;
  std::string policy_text;
};

// Prints the warnings, and leaves admission and the routing engine to the caller. The site's own QoS
// rules are those that --opensm-conf names, or else those in `other_rules`, if that file exists. `route`
// stands in for --routes.
Result<OfflinePlan> plan_offline(const std::string& policy_file, const Arguments& arguments,
                                 const plan::SlAssignment& sls = {}, const std::string& other_rules = "",
                                 Routes (*route)(const Fabric&) = balanced_paths_between_hosts);

}  // namespace ibshare::cli
