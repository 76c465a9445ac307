#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fabric/ids.hpp"
#include "fabric/units.hpp"

namespace ibshare {

enum class NodeType : std::uint8_t { adapter, switch_node, router };

struct Node {
  Guid guid{};
  NodeType type = NodeType::adapter;
  std::string description;  // Set by the host itself: untrusted, and not unique.
  std::uint8_t port_count = 0;
  PortId port0{};  // Ports 0 to port_count have consecutive ids. Only a switch uses its port 0.

  [[nodiscard]] bool is_switch() const { return type == NodeType::switch_node; }
  // The first word of the description.
  [[nodiscard]] std::string_view host_name() const;
  bool operator==(const Node&) const = default;
};

// One end of a link. As the name of a link, a port means the direction in which it transmits.
struct Port {
  Guid guid{};  // A switch has its GUID, LID and LMC on port 0 only.
  NodeId node{};
  PortId peer = no_port;
  Lid lid{};
  std::uint8_t lmc = 0;
  std::uint8_t number = 0;
  LinkType link;

  [[nodiscard]] bool linked() const { return peer != no_port; }
  bool operator==(const Port&) const = default;
};

// Nodes, ports and cables. Everything is keyed on GUIDs, since descriptions repeat and LIDs may be unset.
class Fabric {
 public:
  // The GUID must be new.
  NodeId add_node(Guid guid, NodeType type, std::uint8_t port_count, std::string description);
  void describe(NodeId node, std::string description);
  void set_address(PortId port, Guid guid, Lid lid, std::uint8_t lmc = 0);
  void connect(PortId a, PortId b, LinkType link);
  void disconnect(PortId port);
  // Gives a free LID to each switch and linked end port whose own is unset or taken. False if they run out.
  bool assign_missing_lids();

  [[nodiscard]] const ByNode<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const ByPort<Port>& ports() const { return ports_; }
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] const Port& operator[](PortId id) const { return ports_[id]; }
  [[nodiscard]] const Node& node_of(PortId id) const { return nodes_[ports_[id].node]; }
  // The number must not exceed the node's port_count.
  [[nodiscard]] PortId port(NodeId node, unsigned number) const;

  [[nodiscard]] std::optional<NodeId> find_node(Guid guid) const;
  // The end port or switch port 0 that answers to a LID, LMC range included.
  [[nodiscard]] std::optional<PortId> find_port(Lid lid) const;
  // Where to send a MAD about this port.
  [[nodiscard]] Lid lid_of(PortId id) const;
  [[nodiscard]] Lid max_lid() const;

  // A linked adapter port that is not a SHARP aggregation node.
  [[nodiscard]] bool is_host_port(PortId id) const;
  [[nodiscard]] std::vector<PortId> host_ports() const;
  [[nodiscard]] std::vector<NodeId> switches() const;
  // For messages: "leaf3/17", safe to print.
  [[nodiscard]] std::string name(PortId id) const;

  bool operator==(const Fabric& other) const { return nodes_ == other.nodes_ && ports_ == other.ports_; }

 private:
  ByNode<Node> nodes_;
  ByPort<Port> ports_;
  std::unordered_map<Guid, NodeId> by_guid_;
  std::vector<PortId> by_lid_;
};

// Replaces control characters and what is not UTF-8 with '?', so that a host's text cannot drive a terminal.
std::string printable(std::string_view text);

}  // namespace ibshare
