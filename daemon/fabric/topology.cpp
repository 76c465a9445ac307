#include "fabric/topology.hpp"

#include <unicode/utf8.h>

#include <algorithm>
#include <cassert>

namespace ibshare {

std::string_view Node::host_name() const {
  std::string_view text = description;
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_first_of(" \t"));
}

NodeId Fabric::add_node(Guid guid, NodeType type, std::uint8_t port_count, std::string description) {
  const auto id = static_cast<NodeId>(nodes_.size());
  [[maybe_unused]] const bool fresh = by_guid_.emplace(guid, id).second;
  assert(fresh);
  nodes_.push_back({guid, type, std::move(description), port_count, static_cast<PortId>(ports_.size())});
  for (unsigned number = 0; number <= port_count; ++number) {
    ports_.push_back({.node = id, .number = static_cast<std::uint8_t>(number)});
  }
  return id;
}

void Fabric::describe(NodeId node, std::string description) {
  nodes_[node].description = std::move(description);
}

void Fabric::set_address(PortId port, Guid guid, Lid lid, std::uint8_t lmc) {
  assert(lmc <= 7);
  Port& entry = ports_[port];
  const auto lid_end = [&] {
    return std::min<std::size_t>(raw(entry.lid) + (1U << entry.lmc), raw(last_unicast_lid) + 1U);
  };
  if (is_unicast(entry.lid)) {
    std::replace(by_lid_.data() + raw(entry.lid), by_lid_.data() + lid_end(), port, no_port);
  }
  entry.guid = guid;
  entry.lid = lid;
  entry.lmc = lmc;
  if (!is_unicast(lid)) return;
  if (by_lid_.size() < lid_end()) by_lid_.resize(lid_end(), no_port);
  std::fill(by_lid_.data() + raw(lid), by_lid_.data() + lid_end(), port);
}

void Fabric::connect(PortId a, PortId b, LinkType link) {
  ports_[a].peer = b;
  ports_[b].peer = a;
  ports_[a].link = ports_[b].link = link;
}

void Fabric::disconnect(PortId port) {
  if (!ports_[port].linked()) return;
  ports_[ports_[port].peer].peer = no_port;
  ports_[port].peer = no_port;
}

bool Fabric::assign_missing_lids() {
  Lid next{1};
  for (const PortId id : ports_.ids()) {
    const Port& entry = ports_[id];
    const bool addressed = node_of(id).is_switch() ? entry.number == 0 : entry.linked();
    if (!addressed || find_port(entry.lid) == id) continue;
    while (find_port(next)) next = static_cast<Lid>(raw(next) + 1);
    if (!is_unicast(next)) return false;
    set_address(id, entry.guid, next);
  }
  return true;
}

PortId Fabric::port(NodeId node, unsigned number) const {
  assert(number <= nodes_[node].port_count);
  return PortId{raw(nodes_[node].port0) + number};
}

std::optional<NodeId> Fabric::find_node(Guid guid) const {
  const auto found = by_guid_.find(guid);
  return found == by_guid_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<PortId> Fabric::find_port(Lid lid) const {
  if (raw(lid) >= by_lid_.size() || by_lid_[raw(lid)] == no_port) return std::nullopt;
  return by_lid_[raw(lid)];
}

Lid Fabric::lid_of(PortId id) const {
  const Node& node = node_of(id);
  return ports_[node.is_switch() ? node.port0 : id].lid;
}

Lid Fabric::max_lid() const { return static_cast<Lid>(by_lid_.empty() ? 0 : by_lid_.size() - 1); }

bool Fabric::is_host_port(PortId id) const {
  const Node& node = node_of(id);
  return node.type == NodeType::adapter && ports_[id].linked() &&
         node.description.find("Aggregation Node") == std::string::npos;
}

std::vector<PortId> Fabric::host_ports() const {
  std::vector<PortId> out;
  for (const PortId id : ports_.ids()) {
    if (is_host_port(id)) out.push_back(id);
  }
  return out;
}

std::vector<NodeId> Fabric::switches() const {
  std::vector<NodeId> out;
  for (const NodeId id : nodes_.ids()) {
    if (nodes_[id].is_switch()) out.push_back(id);
  }
  return out;
}

std::string Fabric::name(PortId id) const {
  const Node& node = node_of(id);
  const std::string label = node.description.empty() ? to_string(node.guid) : printable(node.description);
  return label + "/" + std::to_string(ports_[id].number);
}

std::string printable(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size();) {
    const std::size_t start = i;
    UChar32 code = 0;  // negative for bytes that are not UTF-8
    U8_NEXT(text.data(), i, text.size(), code);
    // Terminals also obey the C1 controls, 80 to 9F.
    out += code < 0x20 || (code >= 0x7f && code <= 0x9f) ? "?" : text.substr(start, i - start);
  }
  return out;
}

}  // namespace ibshare
