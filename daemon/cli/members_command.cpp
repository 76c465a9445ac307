#include <fmt/core.h>

#include <algorithm>

#include "cli/client.hpp"
#include "cli/offline_input.hpp"
#include "insight/member_list.hpp"

namespace ibshare::cli {
namespace {

Exit print_members(const Arguments& arguments, const Json& list) {
  for (const std::string warning : list.at("warnings")) warn({{}, warning, ""});
  Table table({"HOST", "ADAPTER", ">PORT", "GUID", "CABLED TO"});
  for (const Json& port : list.at("ports"))
    table.add({port.at("host"), port.at("adapter"), port.at("port"), port.at("guid"), port.at("cabled_to")});
  const std::size_t count = list.at("ports").size();
  print_result(arguments, list,
               fmt::format("{}{}\n", count > 0 ? table.text() + "\n" : "", counted(count, "port")));
  return count > 0 ? Exit::fine : Exit::no;
}

Result<Exit> run_members(const Arguments& arguments) {
  const std::vector<std::string> members = arguments.all("MEMBER");
  const std::vector<std::string> exclude = arguments.all("--exclude");
  if (!arguments.has("--topology")) {
    for (const Option& option : naming_options(false)) {
      if (arguments.has(option.name))
        return fail({option.name}, "this needs a fabric", "give --topology too");
    }
    const Reply reply = ask("members", {{"members", members}, {"exclude", exclude}});
    return reply ? print_members(arguments, *reply) : reply.error();
  }
  const bool by_partition =
      std::ranges::any_of(members, is_partition) || std::ranges::any_of(exclude, is_partition);
  IBSHARE_TRY(subnet, load_subnet(arguments, by_partition));
  if (by_partition && subnet.partitions_file.empty())
    return fail({}, "a topology has no partitions", "give --partitions");
  IBSHARE_TRY(list,
              insight::list_members({subnet.fabric, subnet.partitions, subnet.names}, members, exclude));
  return print_members(arguments, list);
}

}  // namespace

const Command members_command{
    "members", "List the host ports that members match, in a topology or else by asking the daemon",
    Options{{"MEMBER", "", "Hosts, a GUID, pkey:0x0a or switch:NAME, as in a policy", true, true},
            {"--exclude", "MEMBER", "Leave these out; may repeat", false, true}} +
        naming_options(false) + Options{json_option},
    run_members, "ibshare members 'gpu[01-16] mlx5_0' 'switch:leaf3' --topology fabric.topo"};

}  // namespace ibshare::cli
