#include "formats/partitions_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

constexpr std::uint16_t default_pkey = 0x7fff;
constexpr std::size_t longest_opensm_line = 4094;

class PartitionsReader {
 public:
  PartitionsReader(const Fabric& fabric, const VirtualPorts& virtual_ports) : fabric_(fabric) {
    for (const PortId port : fabric.ports().ids()) {
      if (!fabric[port].linked() || fabric.node_of(port).is_switch()) continue;
      by_guid_.emplace(fabric[port].guid, port);
      end_ports_.push_back(port);
    }
    for (const auto& [own, physical] : virtual_ports) {
      if (by_guid_.contains(physical)) by_guid_.emplace(own, by_guid_.at(physical));
    }
  }

  Result<PartitionsFile> read(const std::string& bytes, const std::string& file) {
    IBSHARE_TRY(text, to_text(bytes, file));
    check_bytes(bytes, file);
    for (Lines lines(text, file); const auto line = lines.next();) {
      where_ = lines.where();
      for (std::string_view rest = trim(line->substr(0, line->find('#'))); !rest.empty();) {
        const std::size_t end = rest.find(';');
        IBSHARE_CHECK(at(where_, read_piece(trim(rest.substr(0, end)))));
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
    return PartitionsFile{std::move(partitions_), std::move(names_), std::move(warnings_)};
  }

 private:
  // Once for each cause.
  void rejected(const std::string& cause, std::string remedy) {
    if (!causes_.insert(cause).second) return;
    warnings_.push_back({where_,
                         fmt::format("OpenSM rejects {}, and then puts every port in the default partition "
                                     "alone; here the file is read as it was meant",
                                     cause),
                         std::move(remedy)});
  }

  void check_bytes(std::string_view bytes, const std::string& file) {
    where_ = {file, 1};
    if (bytes.starts_with("\xef\xbb\xbf") || bytes.find('\0') != std::string_view::npos)
      return rejected("a byte-order mark", "save the file as plain ASCII");
    for (std::size_t start = 0; start < bytes.size(); ++where_.line) {
      const std::string_view line = bytes.substr(start, bytes.find('\n', start) - start);
      start += line.size() + 1;
      if (line.substr(0, line.find('#')).find('\r') != std::string_view::npos)
        rejected("lines that end in CR or CRLF", "convert the file with dos2unix");
      if (line.size() > longest_opensm_line)
        rejected("a line longer than 4,094 characters", "break it after a comma");
      if (line.substr(0, line.find('#')).find("\xc2\xa0") != std::string_view::npos)
        rejected("a no-break space", "retype the blanks");
    }
  }

  // "name=0x8001, ipoib : ALL=full, 0x2c90300080e85", or the next line of such a list.
  Result<> read_piece(std::string_view piece) {
    if (piece.empty()) {
      rejected("a ';' with nothing before it on its line", "put a single ';' right after the last member");
      return {};
    }
    if (!open_) {
      const std::size_t colon = piece.find(':');
      if (colon == std::string_view::npos)
        return fail({}, quote(piece) + " does not start a partition",
                    "write it like 'name=0x000a : ALL=full;'");
      IBSHARE_CHECK(read_header(trim(piece.substr(0, piece.find_first_of(",:")))));
      piece.remove_prefix(colon + 1);
    }
    for (const std::string_view item : split(piece, ",")) {
      const std::string_view typed = trim(item.substr(0, item.find('=')));
      const std::string name = lower(typed);
      if (name == "mgid" && typed != name) rejected("'mgid' in capitals", "write it in lower case");
      // A multicast group and its flags take the rest of the line.
      if (name == "mgid") break;
      IBSHARE_CHECK(add_member(name, typed));
    }
    return {};
  }

  Result<> read_header(std::string_view header) {
    const std::size_t equals = header.find('=');
    const bool numbered =
        equals != std::string_view::npos || (!header.empty() && header[0] >= '0' && header[0] <= '9');
    if (!numbered) {
      const auto earlier = by_name_.find(std::string(header));
      open_ = earlier != by_name_.end() ? earlier->second : 0;
      if (open_ == 0) {
        warnings_.push_back({where_, "the partition " + quote(header) + " has no P_Key, and is passed over",
                             "write the one that OpenSM has chosen, if a member should name it"});
      }
      return {};
    }
    const std::string_view typed = header.substr(equals == std::string_view::npos ? 0 : equals + 1);
    const auto pkey = parse_c_number(typed);
    if (!pkey || *pkey > 0xffff)
      return fail({}, quote(typed) + " is not a P_Key", "write one from 0x0001 to 0xffff");
    open_ = static_cast<std::uint16_t>(*pkey & 0x7fff);
    partitions_.try_emplace(*open_);
    const std::string name(equals == std::string_view::npos ? "" : trim(header.substr(0, equals)));
    if (*open_ != 0 && names_.emplace(*open_, name).second) by_name_.emplace(name, *open_);
    return {};
  }

  Result<> add_member(const std::string& name, std::string_view typed) {
    if (name == "all" || name == "all_cas") whole_types_.emplace(*open_, NodeType::adapter);
    if (name == "all" || name == "all_routers") whole_types_.emplace(*open_, NodeType::router);
    for (const char* keyword :
         {"all", "all_cas", "all_routers", "all_switches", "all_vcas", "self", "none"}) {
      if (name != keyword) continue;
      if (std::ranges::any_of(typed, [](char letter) { return letter >= 'a'; }))
        rejected("a keyword that is not in capitals", "write " + quote(typed) + " in capitals");
      return {};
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
  std::map<std::uint16_t, std::string> names_;
  std::map<std::string, std::uint16_t> by_name_{{"Default", default_pkey}};
  Location where_;
  std::set<std::string> causes_;
  std::vector<Error> warnings_;
  std::set<std::pair<std::uint16_t, NodeType>> whole_types_;
  std::optional<std::uint16_t> open_;  // the partition being listed; 0 if it names no P_Key
};

}  // namespace

Result<Partitions> parse_partitions(std::string_view text, const std::string& file, const Fabric& fabric) {
  IBSHARE_TRY(read, parse_partitions_file(std::string(text), file, fabric));
  return std::move(read.ports);
}

Result<PartitionsFile> parse_partitions_file(const std::string& bytes, const std::string& file,
                                             const Fabric& fabric, const VirtualPorts& virtual_ports) {
  return PartitionsReader(fabric, virtual_ports).read(bytes, file);
}

}  // namespace ibshare::formats
