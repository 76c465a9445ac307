#include "formats/partitions_file.hpp"

#include <algorithm>
#include <set>

#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

constexpr std::uint16_t default_pkey = 0x7fff;

class PartitionsReader {
 public:
  explicit PartitionsReader(const Fabric& fabric) : fabric_(fabric) {
    for (const PortId port : fabric.ports().ids()) {
      if (!fabric[port].linked() || fabric.node_of(port).is_switch()) continue;
      by_guid_.emplace(fabric[port].guid, port);
      end_ports_.push_back(port);
    }
  }

  Result<Partitions> read(std::string_view text, const std::string& file) {
    for (Lines lines(text, file); const auto line = lines.next();) {
      for (std::string_view rest = trim(line->substr(0, line->find('#'))); !rest.empty();) {
        const std::size_t end = rest.find(';');
        IBSHARE_CHECK(at(lines.where(), read_piece(trim(rest.substr(0, end)))));
        if (end == std::string_view::npos) break;
        open_.reset();
        rest = trim(rest.substr(end + 1));
      }
    }
    partitions_[default_pkey] = end_ports_;
    for (const auto& [pkey, type] : whole_types_) {
      std::ranges::copy_if(end_ports_, std::back_inserter(partitions_[pkey]),
                           [&, wanted = type](PortId port) { return fabric_.node_of(port).type == wanted; });
    }
    partitions_.erase(0);
    for (auto& [pkey, ports] : partitions_) {
      std::ranges::sort(ports);
      ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
    }
    return std::move(partitions_);
  }

 private:
  // "name=0x8001, ipoib : ALL=full, 0x2c90300080e85", or the next line of such a list.
  Result<> read_piece(std::string_view piece) {
    if (piece.empty()) return {};
    if (!open_) {
      const std::size_t colon = piece.find(':');
      if (colon == std::string_view::npos)
        return fail({}, quote(piece) + " does not start a partition",
                    "write it like 'name=0x000a : ALL=full;'");
      IBSHARE_CHECK(read_header(trim(piece.substr(0, piece.find_first_of(",:")))));
      piece.remove_prefix(colon + 1);
    }
    for (const std::string_view item : split(piece, ",")) {
      const std::string name = lower(trim(item.substr(0, item.find('='))));
      // A multicast group and its flags take the rest of the line.
      if (name == "mgid") break;
      IBSHARE_CHECK(add_member(name));
    }
    return {};
  }

  Result<> read_header(std::string_view header) {
    const std::size_t equals = header.find('=');
    const bool numbered =
        equals != std::string_view::npos || (!header.empty() && header[0] >= '0' && header[0] <= '9');
    open_ = header == "Default" ? default_pkey : 0;
    if (!numbered) return {};
    const std::string_view typed = header.substr(equals == std::string_view::npos ? 0 : equals + 1);
    const auto pkey = parse_c_number(typed);
    if (!pkey || *pkey > 0xffff)
      return fail({}, quote(typed) + " is not a P_Key", "write one from 0x0001 to 0xffff");
    open_ = static_cast<std::uint16_t>(*pkey & 0x7fff);
    partitions_.try_emplace(*open_);
    return {};
  }

  Result<> add_member(const std::string& name) {
    if (name == "all" || name == "all_cas") whole_types_.emplace(*open_, NodeType::adapter);
    if (name == "all" || name == "all_routers") whole_types_.emplace(*open_, NodeType::router);
    for (const char* keyword :
         {"all", "all_cas", "all_routers", "all_switches", "all_vcas", "self", "none"}) {
      if (name == keyword) return {};
    }
    const auto guid = parse_c_number(name);
    if (!guid) {
      return fail({}, quote(name) + " is neither a port GUID nor a keyword such as ALL",
                  "start a GUID with 0x, and check that the partition before ends in ';'");
    }
    if (const auto found = by_guid_.find(Guid{*guid}); found != by_guid_.end())
      partitions_[*open_].push_back(found->second);
    return {};
  }

  const Fabric& fabric_;
  std::vector<PortId> end_ports_;
  std::unordered_map<Guid, PortId> by_guid_;
  Partitions partitions_;
  std::set<std::pair<std::uint16_t, NodeType>> whole_types_;
  std::optional<std::uint16_t> open_;  // the partition being listed; 0 if it names no P_Key
};

}  // namespace

Result<Partitions> parse_partitions(std::string_view text, const std::string& file, const Fabric& fabric) {
  return PartitionsReader(fabric).read(text, file);
}

}  // namespace ibshare::formats
