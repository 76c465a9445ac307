// The output of ibnetdiscover, in all its forms.
#include <algorithm>
#include <cctype>

#include "formats/text.hpp"
#include "formats/topology_builder.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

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

class IbnetdiscoverReader {
 public:
  IbnetdiscoverReader(std::string_view text, const std::string& file)
      : lines_(text, file), builder_(file, "run ibnetdiscover again and save all of it") {}

  Result<Dump> read() {
    while (const auto line = lines_.next()) IBSHARE_CHECK(read_line(*line));
    return builder_.build();
  }

 private:
  [[nodiscard]] tl::unexpected<Error> malformed(std::string_view line) const {
    return builder_.malformed(lines_.where().line, line);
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
    node_ = guid;
    return builder_.add(record);
  }

  // [1](24be05ffff985d91) "S-f4521403001165a0"[32] # lid 121 lmc 0 "leaf" lid 128 4xQDR
  Result<> read_port(std::string_view line) {
    if (!node_) return builder_.damaged(lines_.where().line, "a port is listed before any node");
    Scanner scanner(line);
    CableEnd end{.node = *node_, .line = lines_.where().line};
    Address ignored;
    const auto number = take_port(scanner, end.address.guid);
    const auto peer = take_node_name(scanner);
    const auto peer_number = take_port(scanner, ignored.guid);
    scanner.skip_past("#");
    if (!number || !peer || !peer_number || !take_lid(scanner, end.address)) return malformed(line);
    take_description(scanner);
    take_lid(scanner, ignored);
    end.number = *number;
    end.peer = *peer;
    end.peer_number = *peer_number;
    end.link = take_link_type(scanner);
    // With -f, VLCap follows.
    if (scanner.skip_past("v=")) end.facts.lanes_offered = lanes_of_code(scanner.number().value_or(0));
    return builder_.add(end);
  }

  // CA 182 1 0x001175000077d284 4x QDR - SW 18 18 0x00066a00ec002dd9 ( 'node179 HCA-1' - 'leaf' )
  // This form gives port GUIDs only, so each adapter port becomes a node of its own.
  Result<> read_port_report(NodeType type, Scanner scanner, std::string_view line) {
    const auto lid = scanner.number();
    const auto number = take_port_number(scanner);
    const auto guid = scanner.number(16);
    if (*lid > 0xffff || !number || !guid) return malformed(line);
    const Address address{Guid{*guid}, static_cast<Lid>(*lid)};
    CableEnd end{address.guid, *number, address, {}, 0, take_link_type(scanner), lines_.where().line};
    NodeRecord node{address.guid, type, *number, {}, address, end.line};
    if (!Scanner(scanner.rest().substr(0, scanner.rest().find('\''))).skip_past("-"))
      return type == NodeType::switch_node ? builder_.mention(node) : Result<>{};

    const bool peer_named = scanner.skip_past("-") && take_node_type(scanner) && scanner.number();
    const auto peer_number = take_port_number(scanner);
    const auto peer = scanner.number(16);
    if (!peer_named || !peer_number || !peer) return malformed(line);
    end.peer = Guid{*peer};
    end.peer_number = *peer_number;
    if (scanner.take("(") && scanner.rest().starts_with('\'')) {
      node.description = scanner.rest().substr(1, scanner.rest().find("' - '", 1) - 1);
    }
    IBSHARE_CHECK(builder_.mention(node));
    return builder_.add(end);
  }

  Lines lines_;
  TopologyBuilder builder_;
  std::optional<Guid> node_;  // whose ports are being listed
  Guid switch_guid_{};
  Guid switch_port_guid_{};
};

}  // namespace

Result<Dump> parse_ibnetdiscover(std::string_view text, const std::string& file) {
  return IbnetdiscoverReader(text, file).read();
}

}  // namespace ibshare::formats
