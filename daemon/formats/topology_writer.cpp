#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "formats/topology_file.hpp"

namespace ibshare::formats {
namespace {

struct NodeWords {
  char letter;
  std::string_view guid_key;
  std::string_view keyword;
};

const NodeWords& words_for(const Node& node) {
  static constexpr std::array<NodeWords, 3> by_type{
      {{'H', "caguid", "Ca"}, {'S', "switchguid", "Switch"}, {'R', "rtguid", "Rt"}}};
  return by_type[raw(node.type)];
}

std::string quoted_node_name(const Node& node) {
  return fmt::format("\"{}-{:016x}\"", words_for(node).letter, raw(node.guid));
}

// ibsim ends a description at the first quote.
std::string writable_description(const Node& node) {
  std::string text = printable(node.description);
  std::ranges::replace(text, '"', '\'');
  return text;
}

std::string port_reference(const Fabric& fabric, PortId id) {
  const Port& port = fabric[id];
  return fabric.node_of(id).is_switch() ? fmt::format("[{}]", port.number)
                                        : fmt::format("[{}]({:x}) ", port.number, raw(port.guid));
}

std::string cable_lines(const Fabric& fabric, NodeId node) {
  std::string text;
  for (unsigned number = 1; number <= fabric[node].port_count; ++number) {
    const PortId id = fabric.port(node, number);
    const Port& port = fabric[id];
    if (!port.linked()) continue;
    // On a port's line ibsim takes any '=' for an option.
    std::string peer_description = writable_description(fabric.node_of(port.peer));
    std::ranges::replace(peer_description, '=', ':');
    fmt::format_to(std::back_inserter(text), "{}\t{}{}\t\t# {}\"{}\" lid {} {}\n", port_reference(fabric, id),
                   quoted_node_name(fabric.node_of(port.peer)), port_reference(fabric, port.peer),
                   fabric[node].is_switch() ? "" : fmt::format("lid {} lmc {} ", raw(port.lid), port.lmc),
                   peer_description, raw(fabric.lid_of(port.peer)), to_string(port.link));
  }
  return text;
}

}  // namespace

std::string format_topology(const Fabric& fabric, std::string_view title) {
  std::string text = fmt::format("#\n# Topology file: {}\n#\n", title);
  const auto out = std::back_inserter(text);
  for (const NodeId id : fabric.nodes().ids()) {
    const std::string cables = cable_lines(fabric, id);
    if (cables.empty()) continue;
    const Node& node = fabric[id];
    const Port& port0 = fabric[node.port0];
    fmt::format_to(out, "\nvendid=0x2c9\ndevid=0x0\nsysimgguid={0:#x}\n{1}={0:#x}", raw(node.guid),
                   words_for(node).guid_key);
    if (node.is_switch()) fmt::format_to(out, "({:x})", raw(port0.guid));
    fmt::format_to(out, "\n{}\t{} {}\t\t# \"{}\"", words_for(node).keyword, node.port_count,
                   quoted_node_name(node), writable_description(node));
    if (node.is_switch()) fmt::format_to(out, " base port 0 lid {} lmc {}", raw(port0.lid), port0.lmc);
    text += '\n' + cables;
  }
  return text;
}

}  // namespace ibshare::formats
