#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "formats/text.hpp"
#include "formats/topology_file.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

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
  NodeId node{};
  std::uint8_t number = 0;
  Address address;  // not on a switch
  Guid peer{};
  std::uint8_t peer_number = 0;
  std::optional<LinkType> link;
  int line = 0;
};

std::optional<std::uint8_t> take_port_number(Scanner& scanner) {
  const auto number = scanner.number();
  if (!number || *number < 1 || *number > 254) return std::nullopt;
  return static_cast<std::uint8_t>(*number);
}

// "S-0002c903007b78b0", in quotes. The name is the one place where every dialect gives the node GUID.
std::optional<Guid> take_node_name(Scanner& scanner) {
  if (!scanner.take("\"") || !(scanner.take("S-") || scanner.take("H-") || scanner.take("R-")))
    return std::nullopt;
  const auto guid = scanner.number(16);
  return guid && scanner.take("\"") ? std::optional(Guid{*guid}) : std::nullopt;
}

// "[3]", then perhaps "[ext 7]" and "(GUID)".
std::optional<std::uint8_t> take_port(Scanner& scanner, Guid& guid) {
  const auto number = scanner.take("[") ? take_port_number(scanner) : std::nullopt;
  if (!scanner.take("]")) return std::nullopt;
  if (scanner.take("[")) scanner.skip_past("]");
  if (scanner.take("(")) {
    guid = Guid{scanner.number(16).value_or(0)};
    if (!scanner.take(")")) return std::nullopt;
  }
  return number;
}

// "4xEDR", or "4x EDR".
std::optional<LinkType> take_link_type(Scanner& scanner) {
  std::string text(scanner.word());
  if (text.ends_with('x') || text.ends_with('X')) text += scanner.word();
  const auto link = parse_link_type(text);
  return link ? std::optional(*link) : std::nullopt;
}

// "lid 5 lmc 0", if that comes next.
bool take_lid(Scanner& scanner, Address& address) {
  const auto lid = scanner.take("lid") ? scanner.number() : 0;
  const auto lmc = scanner.take("lmc") ? scanner.number() : 0;
  if (!lid || !lmc || *lid > 0xffff || *lmc > 7) return false;
  address.lid = static_cast<Lid>(*lid);
  address.lmc = static_cast<std::uint8_t>(*lmc);
  return true;
}

// A description may hold anything, quotes included, so it reaches to the line's last quote.
std::string_view take_description(Scanner& scanner) {
  const std::string_view text = scanner.rest();
  const std::size_t first = text.find('"');
  const std::size_t last = text.rfind('"');
  if (first == last) return {};
  scanner = Scanner(text.substr(last + 1));
  return text.substr(first + 1, last - first - 1);
}

bool starts_with_digit(const Scanner& scanner) {
  return !scanner.rest().empty() && std::isdigit(static_cast<unsigned char>(scanner.rest().front())) != 0;
}

std::optional<NodeType> take_node_type(Scanner& scanner) {
  if (scanner.take("Switch") || scanner.take("SW")) return NodeType::switch_node;
  if (scanner.take("Ca") || scanner.take("Hca")) return NodeType::adapter;
  if (scanner.take("Rt")) return NodeType::router;
  return std::nullopt;
}

class TopologyReader {
 public:
  TopologyReader(std::string_view text, const std::string& file) : lines_(text, file) {}

  Result<Fabric> read() {
    while (const auto line = lines_.next()) IBSHARE_CHECK(read_line(*line));
    if (nodes_.empty())
      return fail(place(0), "no switch or adapter is listed", "give the output of ibnetdiscover");
    Fabric fabric;
    for (const NodeRecord& record : nodes_) {
      const NodeId id =
          fabric.add_node(record.guid, record.type, record.port_count, std::string(record.description));
      const Address& address = record.address;
      if (fabric[id].is_switch())
        fabric.set_address(fabric[id].port0, address.guid, address.lid, address.lmc);
    }
    IBSHARE_CHECK(connect(fabric));
    return fabric;
  }

 private:
  [[nodiscard]] Location place(int line) const { return {lines_.where().file, line}; }

  template <class... Values>
  [[nodiscard]] tl::unexpected<Error> damaged(int line, fmt::format_string<Values...> what,
                                              Values&&... values) const {
    return fail(place(line), fmt::format(what, std::forward<Values>(values)...),
                "the dump is cut short or edited, so run ibnetdiscover again and save all of it");
  }

  [[nodiscard]] tl::unexpected<Error> malformed(std::string_view line) const {
    return damaged(lines_.where().line, "cannot read {}", quote(line));
  }

  Result<> read_line(std::string_view line) {
    if (Scanner scanner(line); scanner.take("[") && starts_with_digit(scanner)) {
      // A shell prompt may start with the time in brackets.
      return scanner.number() && scanner.take("]") && line.find('"') != std::string_view::npos
                 ? read_port(line)
                 : Result<>{};
    }
    Scanner scanner(line);
    if (scanner.take("switchguid=")) {
      switch_guid_ = Guid{scanner.number(16).value_or(0)};
      switch_port_guid_ = scanner.take("(") ? Guid{scanner.number(16).value_or(0)} : switch_guid_;
      return {};
    }
    const auto type = take_node_type(scanner);
    Scanner ahead = scanner;
    if (!type || !ahead.number()) return {};
    if (ahead.take("\"")) return read_node(*type, scanner, line);
    return ahead.number() && ahead.take("0x") ? read_port_report(*type, scanner, line) : Result<>{};
  }

  // Switch 36 "S-f4521403001165a0" # "leaf" enhanced port 0 lid 128 lmc 0
  Result<> read_node(NodeType type, Scanner scanner, std::string_view line) {
    const auto port_count = take_port_number(scanner);
    const auto guid = take_node_name(scanner);
    if (!guid) {
      return fail(lines_.where(), "the node in " + quote(line) + " is not named by its GUID",
                  "give the output of ibnetdiscover, which has names like \"S-0002c903007b78b0\"");
    }
    // A terminal that wraps lines would otherwise cost the node its name.
    if (std::ranges::count(scanner.rest(), '"') == 1) return malformed(line);
    NodeRecord record{
        *guid, type, port_count.value_or(0), take_description(scanner), {}, lines_.where().line};
    // ibdiagnet puts the chassis in switchguid=.
    record.address.guid = switch_guid_ == *guid ? switch_port_guid_ : *guid;
    if (!port_count || (scanner.skip_past("port 0") && !take_lid(scanner, record.address)))
      return malformed(line);
    const auto [known, fresh] = by_guid_.emplace(*guid, static_cast<NodeId>(nodes_.size()));
    if (!fresh) {
      return fail(
          lines_.where(),
          fmt::format("node {} is already listed on line {}", to_string(*guid), nodes_[known->second].line),
          "keep one dump in a file");
    }
    nodes_.push_back(record);
    return count_ports(record.port_count + 1U);
  }

  // [1](24be05ffff985d91) "S-f4521403001165a0"[32] # lid 121 lmc 0 "leaf" lid 128 4xQDR
  Result<> read_port(std::string_view line) {
    if (nodes_.empty()) return damaged(lines_.where().line, "a port is listed before any node");
    Scanner scanner(line);
    CableEnd end{.node = static_cast<NodeId>(nodes_.size() - 1), .line = lines_.where().line};
    Address ignored;
    const auto number = take_port(scanner, end.address.guid);
    const auto peer = take_node_name(scanner);
    const auto peer_number = take_port(scanner, ignored.guid);
    scanner.skip_past("#");
    if (!number || !peer || !peer_number || !take_lid(scanner, end.address)) return malformed(line);
    if (*number > nodes_.back().port_count)
      return damaged(end.line, "port {} is listed for a node with {} ports", *number,
                     nodes_.back().port_count);
    take_description(scanner);
    take_lid(scanner, ignored);
    end.number = *number;
    end.peer = *peer;
    end.peer_number = *peer_number;
    end.link = take_link_type(scanner);
    ends_.push_back(end);
    return {};
  }

  // CA 182 1 0x001175000077d284 4x QDR - SW 18 18 0x00066a00ec002dd9 ( 'node179 HCA-1' - 'leaf' )
  // This form gives port GUIDs only, so each adapter port becomes a node of its own.
  Result<> read_port_report(NodeType type, Scanner scanner, std::string_view line) {
    const auto lid = scanner.number();
    const auto number = take_port_number(scanner);
    const auto guid = scanner.number(16);
    if (*lid > 0xffff || !number || !guid) return malformed(line);
    const Address address{Guid{*guid}, static_cast<Lid>(*lid)};
    const auto [known, fresh] = by_guid_.emplace(address.guid, static_cast<NodeId>(nodes_.size()));
    CableEnd end{known->second, *number, address, {}, 0, take_link_type(scanner), lines_.where().line};
    const bool cabled = Scanner(scanner.rest().substr(0, scanner.rest().find('\''))).skip_past("-");
    if (fresh && !cabled && type != NodeType::switch_node) {
      by_guid_.erase(known);
      return {};
    }
    if (fresh) nodes_.push_back({address.guid, type, 0, {}, address, end.line});
    NodeRecord& node = nodes_[end.node];
    IBSHARE_CHECK(count_ports(std::max(*number, node.port_count) - node.port_count));
    node.port_count = std::max(*number, node.port_count);
    if (!cabled) return {};

    const bool peer_named = scanner.skip_past("-") && take_node_type(scanner) && scanner.number();
    const auto peer_number = take_port_number(scanner);
    const auto peer = scanner.number(16);
    if (!peer_named || !peer_number || !peer) return malformed(line);
    end.peer = Guid{*peer};
    end.peer_number = *peer_number;
    if (scanner.take("(") && scanner.rest().starts_with('\'')) {
      node.description = scanner.rest().substr(1, scanner.rest().find("' - '", 1) - 1);
    }
    ends_.push_back(end);
    return {};
  }

  Result<> count_ports(std::size_t more) {
    ports_ += more;
    if (ports_ <= max_topology_ports) return {};
    return fail(lines_.where(), fmt::format("more than the limit of {} ports", max_topology_ports),
                "keep one subnet in a file");
  }

  Result<> connect(Fabric& fabric) const {
    ByPort<const CableEnd*> listed(fabric.ports().size());
    ByNode<bool> has_cable(fabric.nodes().size());
    for (const CableEnd& end : ends_) {
      const PortId port = fabric.port(end.node, end.number);
      if (listed[port] != nullptr) {
        return fail(place(end.line),
                    fmt::format("{} is already listed on line {}", fabric.name(port), listed[port]->line),
                    "keep one dump in a file");
      }
      listed[port] = &end;
      has_cable[end.node] = true;
    }
    for (const CableEnd& end : ends_) IBSHARE_CHECK(connect_end(fabric, end, listed));
    for (const NodeId id : nodes_.ids()) {
      if (has_cable[id]) continue;
      return damaged(nodes_[id].line, "no cable is listed for node {} {}", to_string(nodes_[id].guid),
                     quote(nodes_[id].description));
    }
    return {};
  }

  Result<> connect_end(Fabric& fabric, const CableEnd& end, const ByPort<const CableEnd*>& listed) const {
    const PortId port = fabric.port(end.node, end.number);
    const auto broken = [&](std::string_view why) {
      return damaged(end.line, "{} is cabled to port {} of {}, {}", fabric.name(port), end.peer_number,
                     to_string(end.peer), why);
    };
    const auto peer_node = fabric.find_node(end.peer);
    if (!peer_node) return broken("which the file never describes");
    const CableEnd* other = end.peer_number <= fabric[*peer_node].port_count
                                ? listed[fabric.port(*peer_node, end.peer_number)]
                                : nullptr;
    if (other == nullptr || other == &end) return broken("which does not list that cable");
    if (other->peer != fabric[end.node].guid || other->peer_number != end.number) {
      return broken(fmt::format("which line {} cables elsewhere", other->line));
    }
    // Only some devices can tell FDR10 from QDR, so the ends may disagree. Promise no more than the slower.
    std::optional<LinkType> link = end.link ? end.link : other->link;
    if (other->link && other->link->gbps() < link->gbps()) link = other->link;
    if (!link) {
      return fail(place(end.line),
                  fmt::format("the cable at {} has no known width and speed", fabric.name(port)),
                  "end the line with one like 4xEDR; the speeds are SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR "
                  "and XDR");
    }
    fabric.connect(port, fabric.port(*peer_node, end.peer_number), *link);
    if (!fabric[end.node].is_switch())
      fabric.set_address(port, end.address.guid, end.address.lid, end.address.lmc);
    return {};
  }

  Lines lines_;
  ByNode<NodeRecord> nodes_;
  std::unordered_map<Guid, NodeId> by_guid_;
  std::vector<CableEnd> ends_;
  std::size_t ports_ = 0;
  Guid switch_guid_{};
  Guid switch_port_guid_{};
};

}  // namespace

Result<Fabric> parse_topology(std::string_view text, const std::string& file) {
  return TopologyReader(text, file).read();
}

Result<Fabric> read_topology(const std::filesystem::path& path) {
  return parse_file(parse_topology, path, max_topology_bytes);
}

}  // namespace ibshare::formats
