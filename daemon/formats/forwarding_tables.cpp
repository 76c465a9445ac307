#include "formats/forwarding_tables.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "formats/pasted.hpp"
#include "formats/text.hpp"

namespace ibshare::formats {
namespace {

class ForwardingReader {
 public:
  explicit ForwardingReader(const Fabric& fabric) : fabric_(fabric) {
    routes_.tables.resize(fabric.nodes().size());
    for (const PortId port : fabric.ports().ids()) {
      if (fabric[port].guid != Guid{0}) by_guid_.emplace(fabric[port].guid, port);
    }
  }

  Result<> read_text(std::string_view text, const std::string& file) {
    current_.reset();
    const Pasted pasted(text);
    for (Lines lines(pasted.text(), file); const auto line = lines.next();)
      IBSHARE_CHECK(read_line(*line, lines.where()));
    return {};
  }

  Result<> read_path(const std::filesystem::path& path) {
    constexpr std::size_t small = 256 * mebibyte;
    std::error_code unknown;
    const std::uint64_t size = std::filesystem::file_size(path, unknown);
    if (unknown || size <= small) {
      IBSHARE_TRY(text, read_text_file(path, small));
      return read_text(text, path.string());
    }
    Location where{path.string()};
    if (size > max_forwarding_bytes) {
      return fail(where,
                  fmt::format("the file is larger than the limit of {} GiB", max_forwarding_bytes >> 30),
                  "check that it is the right file");
    }
    current_.reset();
    std::ifstream stream(path);
    for (std::array<char, 4096> line{}; ++where.line, stream.getline(line.data(), line.size());) {
      IBSHARE_CHECK(read_line(trim(Pasted(line.data()).text()), where));
    }
    if (!stream.eof()) return fail(where, "cannot read this line", "check that it is the right file");
    return {};
  }

  Result<Routes> finish(const std::string& source) {
    std::vector<NodeId> missing = fabric_.switches();
    const std::size_t switches = missing.size();
    std::erase_if(missing, [&](NodeId node) { return !routes_.tables[node].empty(); });
    if (missing.empty()) return std::move(routes_);
    if (tables_seen_ == 0)
      return fail({source}, "no forwarding table is listed",
                  "give the output of dump_fts or ibroute, or opensm-lfts.dump");
    return fail(
        {source},
        fmt::format("{} of the topology's {} switches have no table, such as {} {}", missing.size(), switches,
                    to_string(fabric_[missing[0]].guid), quote(fabric_[missing[0]].description)),
        "dump the topology and all the tables again, from the same fabric");
  }

 private:
  Result<> read_line(std::string_view line, const Location& where) {
    if (line.starts_with("0x") || line.starts_with("0X"))
      return current_ ? read_entry(line, where) : Result<>{};
    Scanner scanner(line);
    if (scanner.take("Multicast mlids")) current_.reset();
    const bool header = scanner.take("Unicast lids")
                            ? scanner.skip_past("guid")
                            : scanner.skip_past("dump_ucast_routes:") && scanner.take("Switch");
    if (!header) return {};
    const auto guid = scanner.number(16);
    if (!guid) return fail(where, "cannot read the switch's GUID in " + quote(line), "dump the tables again");
    ++tables_seen_;
    // No route of this topology leads to a switch that it lacks, so that table is passed over.
    current_ = fabric_.find_node(Guid{*guid});
    if (current_ && !fabric_[*current_].is_switch()) current_.reset();
    if (current_) routes_.tables[*current_].assign(raw(fabric_.max_lid()) + 1U, no_route);
    return {};
  }

  // 0x0002 019 : (Switch portguid 0x00066a00eb002cb2: 'spine')     or     0x0002 : 019 : 01 : yes
  Result<> read_entry(std::string_view line, const Location& where) {
    Scanner scanner(line);
    std::optional<std::uint64_t> lid = scanner.number(16);
    scanner.take(":");
    if (scanner.take("UNREACHABLE")) return {};
    const auto port = scanner.number();
    if (!lid || !port || *lid > 0xffff)
      return fail(where, "cannot read " + quote(line),
                  "the dump is cut short or edited, so dump the tables again");
    if (*port == no_route) return {};
    if (*port > fabric_[*current_].port_count) {
      return fail(where,
                  fmt::format("port {} is named, and {} has {} ports", *port,
                              quote(fabric_[*current_].description), fabric_[*current_].port_count),
                  "dump the topology and the tables from the same fabric");
    }
    if (const auto guid = scanner.skip_past("portguid") ? scanner.number(16) : std::nullopt) {
      const auto owner = by_guid_.find(Guid{*guid});
      if (owner == by_guid_.end()) return {};
      const Port& end = fabric_[owner->second];
      if (fabric_.find_port(static_cast<Lid>(*lid)) != owner->second)
        lid = raw(end.lid) + *lid % (1U << end.lmc);
    }
    // Where the topology does not give the LMC, a port's further LIDs land on its first, which must win.
    std::vector<std::uint8_t>& table = routes_.tables[*current_];
    if (*lid < table.size() && table[*lid] == no_route) table[*lid] = static_cast<std::uint8_t>(*port);
    return {};
  }

  const Fabric& fabric_;
  std::unordered_map<Guid, PortId> by_guid_;
  Routes routes_;
  std::optional<NodeId> current_;
  std::size_t tables_seen_ = 0;
};

}  // namespace

Result<Routes> read_forwarding_tables(const std::filesystem::path& path, const Fabric& fabric) {
  std::vector<std::filesystem::path> files;
  std::error_code not_directory;
  for (const auto& entry : std::filesystem::directory_iterator(path, not_directory)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  if (not_directory) files.push_back(path);
  std::ranges::sort(files);
  ForwardingReader reader(fabric);
  for (const auto& file : files) IBSHARE_CHECK(reader.read_path(file));
  return reader.finish(path.string());
}

Result<Routes> parse_forwarding_tables(std::string_view text, const std::string& file, const Fabric& fabric) {
  ForwardingReader reader(fabric);
  IBSHARE_CHECK(reader.read_text(text, file));
  return reader.finish(file);
}

std::string format_forwarding_tables(const Fabric& fabric, const Routes& routes) {
  constexpr std::size_t entry_bytes = 41;
  const std::vector<NodeId> switches = fabric.switches();
  std::string text;
  text.reserve(switches.size() * (raw(fabric.max_lid()) + 4U) * entry_bytes);
  for (const NodeId node : switches) {
    const std::vector<std::uint8_t>& table = routes.tables[node];
    text += fmt::format("Unicast lids [0-{}] of switch Lid {} guid {} ('{}'):\n", raw(fabric.max_lid()),
                        raw(fabric.lid_of(fabric[node].port0)), to_string(fabric[node].guid),
                        printable(fabric[node].description.substr(0, 64)));
    for (std::size_t lid = 1; lid < table.size(); ++lid) {
      const auto owner = fabric.find_port(static_cast<Lid>(lid));
      if (!owner || table[lid] == no_route) continue;
      fmt::format_to(std::back_inserter(text), FMT_COMPILE("{:#06x} {:03} # portguid {:#018x}\n"), lid,
                     table[lid], raw(fabric[*owner].guid));
    }
  }
  return text;
}

}  // namespace ibshare::formats
