// The formats that have a line for each end of a cable: iblinkinfo's output and opensm-subnet.lst.
#include <algorithm>
#include <array>
#include <map>

#include "formats/topology_builder.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

// "4X 25.78125 Gbps" or "4x LOG=ACT SPD=25": a width, and the signalling rate of one physical lane.
std::optional<LinkType> link_by_rate(std::string_view text) {
  Scanner scanner(text);
  const auto width = scanner.number();
  if (!width || !scanner.take("x")) return std::nullopt;
  scanner.skip_past("SPD=");
  const auto link = [&](std::string_view speed) -> std::optional<LinkType> {
    const auto type = parse_link_type(std::to_string(*width) + "x" + std::string(speed));
    return type ? std::optional(*type) : std::nullopt;
  };
  // iblinkinfo also says of a QDR link that it "Could be FDR10", but only after the peer.
  if (Scanner(text).skip_past("FDR10")) return link("FDR10");
  using Rate = std::pair<std::uint64_t, std::string_view>;
  constexpr std::array rates{Rate(2, "SDR"),   Rate(5, "DDR"),   Rate(10, "QDR"), Rate(14, "FDR"),
                             Rate(25, "EDR"),  Rate(50, "HDR"),  Rate(53, "HDR"), Rate(100, "NDR"),
                             Rate(106, "NDR"), Rate(200, "XDR"), Rate(212, "XDR")};
  const auto* rate = std::ranges::find(rates, scanner.number().value_or(0), &Rate::first);
  return rate == rates.end() ? std::nullopt : link(rate->second);
}

// From the first quote to the last.
std::string_view quoted_part(std::string_view text) {
  const std::size_t first = text.find('"');
  return first == text.rfind('"') ? "" : trim(text.substr(first + 1, text.rfind('"') - first - 1));
}

// iblinkinfo gives port GUIDs only, so each adapter port becomes a node of its own.
class LinkInfoReader {
 public:
  LinkInfoReader(std::string_view text, const std::string& file)
      : lines_(text, file), builder_(file, "run iblinkinfo again, without filters, and save all of it") {}

  Result<Dump> read() {
    while (const auto line = lines_.next()) IBSHARE_CHECK(read_line(*line));
    for (Row& row : rows_) {
      // Under -l nothing says which is a switch, but only a switch lists several ports under one GUID.
      if (ports_listed_[row.node.guid] > 1 && row.one_line) row.node.type = NodeType::switch_node;
      if (row.end.peer_number == 0 && row.node.type != NodeType::switch_node) continue;
      IBSHARE_CHECK(builder_.mention(row.node));
      if (row.end.peer_number == 0) continue;
      if (!row.one_line) IBSHARE_CHECK(find_peer(row));
      IBSHARE_CHECK(builder_.add(row.end));
    }
    return builder_.build();
  }

 private:
  // All that the plain form says of a cable's other end: LID, port number and description.
  using Sign = std::tuple<std::uint64_t, std::uint8_t, std::string_view>;
  struct Row {
    NodeRecord node;
    CableEnd end;
    Sign peer;
    bool one_line = false;
  };

  // A LID that is set is enough, and does not depend on how the description is printed.
  static Sign sign_of(std::uint64_t lid, std::uint8_t number, std::string_view description) {
    return {lid, number, lid <= 0xffff && is_unicast(static_cast<Lid>(lid)) ? "" : description};
  }

  // "Switch: 0x0002c903007b78b0 leaf:" or "CA: gpu01 mlx5_0:"
  Result<> read_line(std::string_view line) {
    Scanner scanner(line);
    const auto type = take_node_type(scanner);
    if (!type) return line.find("==(") != std::string_view::npos ? read_port(line) : Result<>{};
    scanner.take(":");
    const auto guid = type == NodeType::switch_node ? scanner.number(16) : 0;
    if (!guid || !scanner.rest().ends_with(':')) return {};
    heading_ = {Guid{*guid}, *type, 0, trim(scanner.rest().substr(0, scanner.rest().size() - 1))};
    return {};
  }

  // [GUID ["name"]] LID PORT[  ] ==( 4X 25.78125 Gbps Active/ LinkUp)==> [GUID] LID PORT[  ] "name" ( )
  Result<> read_port(std::string_view line) {
    const int at = lines_.where().line;
    const std::size_t opening = line.find("==(");
    const std::size_t closing = line.find("==>", opening);
    if (closing == std::string_view::npos) return builder_.malformed(at, line);
    Scanner near(line.substr(0, opening));
    Row row{heading_.value_or(NodeRecord{})};
    if (near.rest().starts_with("0x")) row.node.guid = Guid{near.number(16).value_or(0)};
    row.one_line = near.rest().starts_with('"');
    if (row.one_line) {
      row.node = {row.node.guid, NodeType::adapter, 0, quoted_part(near.rest())};
      near = Scanner(near.rest().substr(near.rest().rfind('"') + 1));
    }
    const auto lid = near.number();
    const auto number = take_port_number(near);
    if (!lid || *lid > 0xffff || !number || row.node.guid == Guid{}) return builder_.malformed(at, line);
    row.node.port_count = *number;
    row.node.address = {row.node.guid, static_cast<Lid>(*lid)};
    row.node.line = at;
    row.end = {row.node.guid,
               *number,
               row.node.address,
               {},
               0,
               link_by_rate(line.substr(opening + 3, closing - opening - 3)),
               at};

    if (Scanner far(line.substr(closing + 3)); !far.take("[")) {
      if (row.one_line) row.end.peer = Guid{far.number(16).value_or(0)};
      const auto peer_lid = far.number();
      const auto peer_number = take_port_number(far);
      if (!peer_lid || !peer_number || !far.take("[")) return builder_.malformed(at, line);
      row.end.peer_number = *peer_number;
      row.peer = sign_of(*peer_lid, *peer_number, quoted_part(far.rest()));
      by_sign_.emplace(sign_of(*lid, *number, row.node.description), row.node.guid);
    }
    ++ports_listed_[row.node.guid];
    rows_.push_back(row);
    return {};
  }

  Result<> find_peer(Row& row) const {
    const auto [first, last] = by_sign_.equal_range(row.peer);
    const std::string peer =
        "port " + std::to_string(row.end.peer_number) + " of LID " + std::to_string(std::get<0>(row.peer));
    if (first == last) return builder_.damaged(row.end.line, "the file never describes " + peer);
    row.end.peer = first->second;
    if (std::all_of(first, last, [&](const auto& entry) { return entry.second == row.end.peer; })) return {};
    return fail({lines_.where().file, row.end.line}, "several nodes could be meant by " + peer,
                "run 'iblinkinfo -l' or ibnetdiscover, which name both ends by GUID");
  }

  Lines lines_;
  TopologyBuilder builder_;
  std::optional<NodeRecord> heading_;
  std::vector<Row> rows_;
  std::multimap<Sign, Guid> by_sign_;
  std::unordered_map<Guid, int> ports_listed_;
};

// { SW-SM Ports:08 SystemGUID:.. NodeGUID:.. PortGUID:.. VenID:.. DevID:.. Rev:.. {leaf} LID:0044 PN:01 }
bool take_list_end(Scanner& scanner, NodeRecord& node, std::uint8_t& number) {
  const auto after = [&](std::string_view label) {
    return scanner.skip_past(label) ? scanner.number(16) : std::nullopt;
  };
  const auto type = scanner.take("{") ? take_node_type(scanner) : std::nullopt;
  const auto ports = scanner.skip_past("Ports:") ? take_port_number(scanner, 16) : std::nullopt;
  const auto guid = after("NodeGUID:");
  const auto port_guid = after("PortGUID:");
  if (!type || !ports || !guid || !port_guid || !scanner.skip_past("{")) return false;
  const std::string_view description = scanner.rest().substr(0, scanner.rest().find("} LID:"));
  scanner = Scanner(scanner.rest().substr(description.size()));
  const auto lid = after("LID:");
  number = scanner.take("PN:") ? take_port_number(scanner, 16).value_or(0) : 0;
  if (!lid || *lid > 0xffff || number == 0) return false;
  node = {Guid{*guid}, *type, *ports, description, {Guid{*port_guid}, static_cast<Lid>(*lid)}, node.line};
  return scanner.take("}");
}

}  // namespace

Result<Dump> parse_iblinkinfo(std::string_view text, const std::string& file) {
  return LinkInfoReader(text, file).read();
}

Result<Dump> parse_subnet_list(std::string_view text, const std::string& file) {
  TopologyBuilder builder(file,
                          "copy all of OpenSM's opensm-subnet.lst again, or of ibdiagnet's files the db_csv");
  for (Lines lines(text, file); const auto line = lines.next();) {
    if (!line->starts_with('{')) continue;
    Scanner scanner(*line);
    NodeRecord node{.line = lines.where().line};
    NodeRecord peer;
    CableEnd end{.line = node.line};
    if (!take_list_end(scanner, node, end.number) || !take_list_end(scanner, peer, end.peer_number) ||
        !scanner.take("PHY=")) {
      return builder.malformed(end.line, *line);
    }
    end.node = node.guid;
    end.address = node.address;
    end.peer = peer.guid;
    end.link = link_by_rate(scanner.rest());
    IBSHARE_CHECK(builder.mention(node));
    IBSHARE_CHECK(builder.add(end));
  }
  return builder.build();
}

}  // namespace ibshare::formats
