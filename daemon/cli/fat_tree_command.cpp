#include <fmt/core.h>

#include "cli/output.hpp"
#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "formats/values.hpp"
#include "routing/fat_tree.hpp"

namespace ibshare::cli {
namespace {

// "3" or "3:1".
Result<double> parse_taper(std::string_view text) {
  const std::size_t colon = text.find(':');
  IBSHARE_TRY(down, formats::parse_number(text.substr(0, colon)));
  IBSHARE_TRY(up, formats::parse_number(colon == std::string_view::npos ? "1" : text.substr(colon + 1)));
  if (up <= 0 || down < up)
    return fail({}, formats::quote(text) + " is not a taper", "write host ports to uplinks, like 1:1 or 3:1");
  return down / up;
}

Result<Exit> run_fat_tree(const Arguments& arguments) {
  IBSHARE_TRY(levels, arguments.integer("--levels", 2, 3, 2));
  IBSHARE_TRY(radix, arguments.integer("--radix", 2, 254, 36));
  IBSHARE_TRY(hosts, arguments.integer("--hosts", 1, raw(last_unicast_lid), 0));
  IBSHARE_TRY(taper, arguments.as("--taper", parse_taper, "1"));
  IBSHARE_TRY(link, arguments.as("--link", formats::parse_link_type, "4xEDR"));
  IBSHARE_TRY(fabric, routing::fat_tree({levels, radix, taper, hosts, link}));

  const std::string summary = fmt::format("{}-level fat tree, radix {}, taper {:g}:1, {}, {}", levels, radix,
                                          taper, counted(fabric.host_ports().size(), "host"),
                                          counted(fabric.switches().size(), "switch", "switches"));
  const std::string text = formats::format_topology(fabric, summary);
  if (!arguments.has("--output")) {
    fmt::print("{}", text);
    return Exit::fine;
  }
  IBSHARE_CHECK(formats::write_file_atomically(arguments.text("--output"), text));
  // ibsim's defaults hold 2,048 nodes, 256 switches and 13,312 ports.
  fmt::print("Wrote a {}. To simulate it:\n  ibsim -s -N {} -S {} -P {} {}\n", summary,
             fabric.nodes().size() + 1, fabric.switches().size() + 1, fabric.ports().size() + 1,
             arguments.text("--output"));
  return Exit::fine;
}

}  // namespace

const Command fat_tree_command{
    "fat-tree",
    "Write a fat tree in ibnetdiscover's format",
    {{"--levels", "2|3", "Levels of switches (default 2)"},
     {"--radix", "N", "Ports a switch (default 36)"},
     {"--taper", "DOWN:UP", "A leaf's host ports to its uplinks (default 1:1, non-blocking)"},
     {"--hosts", "N", "Hosts (default: as many as fit)"},
     {"--link", "TYPE", "Width and speed of every cable (default 4xEDR)"},
     {"--output", "FILE", "Write here, not to standard output"}},
    run_fat_tree,
    "ibshare fat-tree --levels 3 --radix 24 --taper 3:1 --output tree.topo"};

}  // namespace ibshare::cli
