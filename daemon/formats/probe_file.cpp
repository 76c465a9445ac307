#include "formats/probe_file.hpp"

#include <fmt/core.h>

#include "formats/values.hpp"
#include "formats/yaml.hpp"

namespace ibshare::formats {
namespace {

Result<std::vector<std::uint8_t>> parse_port_ranges(std::string_view text) {
  std::vector<std::uint8_t> numbers;
  for (const std::string_view piece : split(text, ",")) {
    const std::size_t dash = piece.find('-');
    IBSHARE_TRY(first, parse_integer(piece.substr(0, dash), numbers.empty() ? 1 : numbers.back() + 1, 254));
    IBSHARE_TRY(last, parse_integer(piece.substr(dash + 1), first, 254));
    for (auto number = first; number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

// Keys that this release does not know are passed over, so that a later one can add to the version.
Result<> read_probe_group(const YamlNode& group, Inventory& inventory) {
  const auto value = [&](const char* key, auto... how) {
    return group.require(key).and_then([&](const YamlNode& node) { return node.as(how...); });
  };
  IBSHARE_TRY(type, group.require("type").and_then([](auto node) {
    return node.one_of({"adapter", "switch"});
  }));
  IBSHARE_TRY(vendor, value("vendor_id", parse_integer, 0, 0xffffff));
  IBSHARE_TRY(device, value("device_id", parse_integer, 0, 0xffff));
  PortKind kind{type == 1, static_cast<std::uint32_t>(vendor), static_cast<std::uint16_t>(device),
                group.find("firmware").value_or(group).text().value_or("")};
  for (const auto& [key, member] : probe_numbers) {
    const bool lanes = std::string_view(key).starts_with("lanes");
    const int most = lanes ? 15 : member == &PortKind::cc_table_entries ? 4096 : 64;
    IBSHARE_TRY(number, value(key, parse_integer, lanes ? 1 : 0, most));
    if (lanes && number != 15 && (number & (number - 1)) != 0)
      return group.find(key)->error(fmt::format("no port has {} lanes", number), "write 1, 2, 4, 8 or 15");
    kind.*member = static_cast<int>(number);
  }
  for (const auto& [key, member] : probe_flags) {
    IBSHARE_TRY(flag, value(key, parse_bool));
    kind.*member = flag;
  }
  IBSHARE_TRY(devices, group.require("ports_by_guid").and_then(&YamlNode::entries));
  std::vector<PortKey>& ports = inventory.groups[kind];
  for (const YamlNode& entry : devices) {
    IBSHARE_TRY(guid, at(entry.where(), parse_guid(entry.key())));
    IBSHARE_TRY(numbers, entry.as(parse_port_ranges));
    for (const std::uint8_t number : numbers) ports.push_back({guid, number});
  }
  return {};
}

Result<Inventory> parse_inventory(std::string_view text, const std::string& file) {
  // JSON is YAML, and this way errors have lines.
  IBSHARE_TRY(root, parse_yaml(text, file));
  if (const auto format = root.find("format"); !format || format->text() != std::string(probe_format))
    return fail({file}, "this is not a probe's file", "give what 'ibshare probe --json' prints");
  IBSHARE_TRY(version, root.require("version"));
  if (!version.as(parse_integer, probe_version, probe_version))
    return version.error("this release reads version 1 only", "probe again, or upgrade IBShare");
  IBSHARE_TRY(routing, root.require("adaptive_routing"));
  IBSHARE_TRY(adaptive, routing.as(parse_bool));
  IBSHARE_TRY(groups, root.require("groups"));
  Inventory inventory{.adaptive = adaptive};
  for (const YamlNode& group : groups.items()) IBSHARE_CHECK(read_probe_group(group, inventory));
  return inventory;
}

}  // namespace

std::vector<std::pair<Guid, std::string>> port_ranges(const std::vector<PortKey>& sorted) {
  std::vector<std::pair<Guid, std::string>> out;
  for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
    const Guid guid = sorted[first].node;
    while (last + 1 < sorted.size() && sorted[last + 1].node == guid &&
           sorted[last + 1].number == sorted[last].number + 1) {
      ++last;
    }
    if (out.empty() || out.back().first != guid) out.emplace_back(guid, "");
    std::string& text = out.back().second;
    text += fmt::format("{}{}", text.empty() ? "" : ",", sorted[first].number);
    if (last > first) text += fmt::format("-{}", sorted[last].number);
  }
  return out;
}

Result<ProbedPorts> parse_probe(std::string_view text, const std::string& file, const Fabric& fabric) {
  IBSHARE_TRY(inventory, parse_inventory(text, file));
  ProbedPorts probed;
  probed.inventory = std::move(inventory);
  probed.kinds.resize(fabric.ports().size());
  std::map<PortKey, PortId> wanted;
  for (const PortId port : fabric.ports().ids()) {
    if (carries_tenants(fabric, port)) wanted.emplace(inventory_key(fabric, port), port);
  }
  std::array<std::pair<std::size_t, const PortKind*>, 2> commonest{};
  for (const auto& [kind, ports] : probed.inventory.groups) {
    std::size_t found = 0;
    for (const PortKey key : ports) {
      const auto entry = wanted.find(key);
      if (entry == wanted.end()) continue;
      probed.kinds[entry->second] = &kind;
      ++found;
    }
    if (auto& best = commonest[kind.on_switch ? 1 : 0]; found > best.first) best = {found, &kind};
  }
  for (const PortId port : fabric.ports().ids()) {
    if (probed.kinds[port] != nullptr || !carries_tenants(fabric, port)) continue;
    const bool on_switch = fabric.node_of(port).is_switch();
    probed.kinds[port] = commonest[on_switch ? 1 : 0].second;
    ++probed.guessed;
    if (probed.kinds[port] != nullptr) continue;
    return fail({file},
                fmt::format("none of the topology's {} is listed here", on_switch ? "switches" : "hosts"),
                "probe the fabric that the topology is of");
  }
  return probed;
}

Result<ProbedPorts> read_probe(const std::filesystem::path& path, const Fabric& fabric) {
  return parse_file(parse_probe, path, max_yaml_bytes, fabric);
}

}  // namespace ibshare::formats
