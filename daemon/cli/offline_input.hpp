#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "plan/deployment.hpp"
#include "policy/members.hpp"

// The files that stand in for a running subnet.
namespace ibshare::cli {

// --topology, --routes, --partitions and --node-name-map.
Options subnet_options(bool topology_required);
// Those, and what the ports offer: --lanes, --entries and --cc.
Options planning_options(bool topology_required);

// The value of --lanes, which must be a number of data lanes that a port can have.
Result<int> data_lanes(const Arguments& arguments, int fallback);

// Every switch and end port has a LID, and descriptions follow the node-name-map. Capabilities are empty, and
// so are the routes without --routes.
Result<Subnet> load_subnet(const Arguments& arguments);

// Prints the warnings, with remedies that suit a subnet read from files.
void warn_of_members(policy::Membership& members, const Arguments& arguments);

// One port, by "gpu01", "gpu01/mlx5_1" or a GUID. A host with several gives its first. Errors have no
// location.
Result<PortId> find_host(const policy::HostIndex& index, const Fabric& fabric, std::string_view name);

// Every port is taken to offer the same. Prints the warnings, and leaves admission to the caller.
Result<Deployment> plan_offline(const std::string& policy_file, const Arguments& arguments);

}  // namespace ibshare::cli
