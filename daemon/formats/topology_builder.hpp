#pragma once

#include <unordered_map>

#include "formats/text.hpp"
#include "formats/topology_file.hpp"

// What the readers of the topology's formats share.
namespace ibshare::formats {

struct Address {
  Guid guid{};
  Lid lid{};
  std::uint8_t lmc = 0;
};

struct NodeRecord {
  Guid guid{};
  NodeType type{};
  std::uint8_t port_count = 0;
  std::string_view description;
  Address address;  // a switch's port 0
  int line = 0;
};

// One end's account of a cable.
struct CableEnd {
  Guid node{};
  std::uint8_t number = 0;
  Address address;  // not on a switch
  Guid peer{};
  std::uint8_t peer_number = 0;
  std::optional<LinkType> link;
  int line = 0;
  PortFacts facts;
};

// Makes a fabric of nodes and cable ends. Each cable must be listed at both, which shows a dump to be whole.
class TopologyBuilder {
 public:
  // `again` says how to get a whole dump.
  TopologyBuilder(std::string file, std::string_view again) : file_(std::move(file)), again_(again) {}

  // Fails if the node is known.
  Result<> add(const NodeRecord& node);
  // For formats that describe a node anew at each of its ports.
  Result<> mention(const NodeRecord& node);
  // After its node.
  Result<> add(const CableEnd& end);
  [[nodiscard]] Result<Dump> build() const;

  [[nodiscard]] tl::unexpected<Error> damaged(int line, std::string what) const;
  [[nodiscard]] tl::unexpected<Error> malformed(int line, std::string_view text) const {
    return damaged(line, "cannot read " + quote(text));
  }

 private:
  Result<> count_ports(std::size_t more, int line);
  Result<> connect(Fabric& fabric, const CableEnd& end, const ByPort<const CableEnd*>& listed) const;

  std::string file_;
  std::string_view again_;
  ByNode<NodeRecord> nodes_;
  std::unordered_map<Guid, NodeId> by_guid_;
  std::vector<CableEnd> ends_;
  std::size_t ports_ = 0;
};

std::optional<std::uint8_t> take_port_number(Scanner& scanner, int base = 10);
std::optional<NodeType> take_node_type(Scanner& scanner);

Result<Dump> parse_ibnetdiscover(std::string_view text, const std::string& file);
Result<Dump> parse_iblinkinfo(std::string_view text, const std::string& file);
Result<Dump> parse_subnet_list(std::string_view text, const std::string& file);
Result<Dump> parse_db_csv(std::string_view text, const std::string& file);

}  // namespace ibshare::formats
