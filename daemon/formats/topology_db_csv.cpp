// ibdiagnet2.db_csv: the only dump that has each port's lanes and table sizes.
#include <algorithm>
#include <array>
#include <map>

#include "fabric/port_key.hpp"
#include "formats/sections.hpp"
#include "formats/topology_builder.hpp"

namespace ibshare::formats {
namespace {

// A port may set several speed bits, such as NDR's and QDR's. The fastest counts.
std::optional<LinkType> link_by_bits(std::uint64_t width, std::uint64_t speed) {
  using Bit = std::pair<std::uint64_t, Speed>;
  constexpr std::array speeds{Bit(0x1000000, Speed::xdr), Bit(0x800, Speed::ndr), Bit(0x400, Speed::hdr),
                              Bit(0x200, Speed::edr),     Bit(0x100, Speed::fdr), Bit(0x10000, Speed::fdr10),
                              Bit(4, Speed::qdr),         Bit(2, Speed::ddr),     Bit(1, Speed::sdr)};
  using Code = std::pair<std::uint64_t, std::uint8_t>;
  constexpr std::array widths{Code(1, 1), Code(2, 4), Code(4, 8), Code(8, 12), Code(16, 2)};
  const auto* bit = std::ranges::find_if(speeds, [&](Bit each) { return (speed & each.first) != 0; });
  const auto* code = std::ranges::find(widths, width, &Code::first);
  if (bit == speeds.end() || code == widths.end()) return std::nullopt;
  return LinkType{code->second, bit->second};
}

class DbCsvReader {
 public:
  DbCsvReader(std::string_view text, const std::string& file)
      : text_(text), file_(file), builder_(file, "run ibdiagnet again and copy all of it") {}

  Result<Dump> read() {
    IBSHARE_CHECK(read_section(text_, file_, "PORTS",
                               {"NodeGuid", "PortNum", "PortGuid", "LID", "LinkWidthActv", "LinkSpeedActv",
                                "LMC", "VLCap", "OpVLs", "VLArbLowCap", "VLArbHighCap"},
                               6, [this](const SectionRow& row) { return read_port(row); }));
    IBSHARE_CHECK(read_section(text_, file_, "LINKS", {"NodeGuid1", "PortNum1", "NodeGuid2", "PortNum2"}, 4,
                               [this](const SectionRow& row) { return read_link(row); }));
    IBSHARE_CHECK(read_section(text_, file_, "NODES", {"NodeGUID", "NodeType", "NumPorts", "NodeDesc"}, 4,
                               [this](const SectionRow& row) { return read_node(row); }));
    for (const auto& [key, end] : ports_) {
      if (end.peer_number != 0) return builder_.damaged(end.line, "NODES lacks " + to_string(key.node));
    }
    return builder_.build();
  }

 private:
  Result<> read_port(const SectionRow& row) {
    IBSHARE_CHECK(row.check_numbers());
    IBSHARE_TRY(node, row.guid(0));
    IBSHARE_TRY(number, row.number(1, 0, 254));
    const auto entries = [&](std::size_t column) -> std::optional<std::uint8_t> {
      if (!row.known(column)) return std::nullopt;
      return std::min<std::uint64_t>(*row.known(column), 64);
    };
    const CableEnd end{
        .node = Guid{node},
        .number = static_cast<std::uint8_t>(number),
        .address = {Guid{row.known(2).value_or(node)},
                    static_cast<Lid>(std::min<std::uint64_t>(row.known(3).value_or(0), 0xffff)),
                    static_cast<std::uint8_t>(row.known(6).value_or(0) & 7U)},
        .link = link_by_bits(row.known(4).value_or(0), row.known(5).value_or(0)),
        .line = row.where.line,
        .facts = {lanes_of_code(row.known(7).value_or(0)), lanes_of_code(row.known(8).value_or(0)),
                  entries(9), entries(10)}};
    ports_.emplace(PortKey{end.node, end.number}, end);
    return {};
  }

  Result<> read_link(const SectionRow& row) {
    std::array<CableEnd*, 2> ends{};
    for (std::size_t side = 0; side < 2; ++side) {
      IBSHARE_TRY(node, row.guid(2 * side));
      IBSHARE_TRY(number, row.number(2 * side + 1, 1, 254));
      const auto found = ports_.find({Guid{node}, static_cast<std::uint8_t>(number)});
      if (found == ports_.end()) {
        return builder_.damaged(
            row.where.line, "PORTS lacks port " + std::to_string(number) + " of " + to_string(Guid{node}));
      }
      ends[side] = &found->second;
    }
    for (std::size_t side = 0; side < 2; ++side) {
      ends[side]->peer = ends[1 - side]->node;
      ends[side]->peer_number = ends[1 - side]->number;
    }
    return {};
  }

  // Takes the node's ports out of the list.
  Result<> read_node(const SectionRow& row) {
    IBSHARE_TRY(guid, row.guid(0));
    IBSHARE_TRY(type, row.number(1, 1, 3));
    IBSHARE_TRY(port_count, row.number(2, 1, 254));
    constexpr std::array types{NodeType::adapter, NodeType::switch_node, NodeType::router};
    const auto port0 = ports_.find({Guid{guid}, 0});
    IBSHARE_CHECK(builder_.add(
        NodeRecord{Guid{guid}, types[type - 1], static_cast<std::uint8_t>(port_count), row.cells[3],
                   port0 != ports_.end() ? port0->second.address : Address{Guid{guid}}, row.where.line}));
    auto port = ports_.lower_bound({Guid{guid}, 0});
    for (; port != ports_.end() && port->first.node == Guid{guid}; port = ports_.erase(port)) {
      if (port->second.peer_number != 0) IBSHARE_CHECK(builder_.add(port->second));
    }
    return {};
  }

  std::string_view text_;
  std::string file_;
  TopologyBuilder builder_;
  std::map<PortKey, CableEnd> ports_;
};

}  // namespace

Result<Dump> parse_db_csv(std::string_view text, const std::string& file) {
  return DbCsvReader(text, file).read();
}

}  // namespace ibshare::formats
