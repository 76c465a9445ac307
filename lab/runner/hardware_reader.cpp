#include <algorithm>
#include <bit>
#include <climits>

#include "formats/probe_file.hpp"
#include "lab/runner/scenario_keys.hpp"

namespace ibshare::lab {
namespace {

using formats::parse_bool;
using formats::parse_integer;
using formats::YamlNode;

Result<int> parse_lanes(std::string_view text) {
  const auto lanes = parse_integer(text, 1, max_lanes);
  if (lanes && std::has_single_bit(static_cast<unsigned>(*lanes))) return static_cast<int>(*lanes);
  return fail({}, "no port has " + formats::quote(text) + " lanes", "write 1, 2, 4 or 8");
}

template <class Enum>
Result<> read_choice(const YamlNode& map, std::string_view key, Enum& target,
                     std::initializer_list<std::string_view> choices) {
  if (const auto node = map.find(key)) {
    IBSHARE_TRY(index, node->one_of(choices));
    target = static_cast<Enum>(index);
  }
  return {};
}

std::vector<YamlNode> items_of(const YamlNode& map, std::string_view key) {
  const auto node = map.find(key);
  return node ? node->items() : std::vector<YamlNode>{};
}

Result<std::set<NodeId>> read_nodes(const YamlNode& map, std::string_view key, const Fabric& fabric) {
  std::set<NodeId> out;
  for (const YamlNode& item : items_of(map, key)) {
    IBSHARE_TRY(nodes, item.as([&](std::string_view list) { return find_named_nodes(fabric, list); }));
    out.insert(nodes.begin(), nodes.end());
  }
  return out;
}

Result<> read_exceptions(const YamlNode& node, const policy::HostIndex& hosts, Scenario& scenario) {
  IBSHARE_TRY(without_cc, read_nodes(node, "without_cc", scenario.fabric));
  scenario.firmware.without_cc.insert(without_cc.begin(), without_cc.end());
  for (const YamlNode& item : items_of(node, "node_lanes")) {
    IBSHARE_CHECK(item.allow_keys({"nodes", "lanes"}));
    IBSHARE_CHECK(item.require("nodes"));
    IBSHARE_TRY(given, item.require("lanes"));
    IBSHARE_TRY(lanes, given.as(parse_lanes));
    IBSHARE_TRY(nodes, read_nodes(item, "nodes", scenario.fabric));
    for (const NodeId id : nodes) scenario.hardware.node_lanes[id] = lanes;
  }
  for (const YamlNode& item : items_of(node, "slow_receivers")) {
    IBSHARE_CHECK(item.allow_keys({"hosts", "rate"}));
    IBSHARE_TRY(named, item.require("hosts"));
    IBSHARE_TRY(ports, read_hosts(named, hosts));
    IBSHARE_TRY(given, item.require("rate"));
    IBSHARE_TRY(rate, given.as(parse_flow_rate));
    for (const PortId port : ports) scenario.hardware.drain[port] = rate;
  }
  return {};
}

Result<std::uint64_t> parse_key(std::string_view text) {
  formats::Scanner scanner(text);
  const auto key = scanner.number(text.starts_with("0x") ? 16 : 10);
  if (key && scanner.rest().empty()) return *key;
  return fail({}, "not a key", "write a 64-bit number, such as 0x1234");
}

Result<> read_firmware(const YamlNode& node, Firmware& firmware) {
  IBSHARE_CHECK(read_key(node, "cc", firmware.cc, parse_bool));
  IBSHARE_CHECK(read_key(node, "cc_table_entries", firmware.cc_table_entries, parse_integer, 64, 4096));
  if (firmware.cc_table_entries % 64 != 0) {
    return node.find("cc_table_entries")->error("a table comes in blocks of 64", "write a multiple of 64");
  }
  IBSHARE_CHECK(read_key(node, "per_sl_counters", firmware.per_sl_counters, parse_bool));
  IBSHARE_CHECK(read_key(node, "extended_wait", firmware.extended_wait, parse_bool));
  IBSHARE_CHECK(read_key(node, "all_ports_select", firmware.all_ports_select, parse_bool));
  IBSHARE_CHECK(read_key(node, "optimized_sl2vl", firmware.optimized_sl2vl, parse_bool));
  IBSHARE_CHECK(read_key(node, "m_key", firmware.m_key, parse_key));
  return read_key(node, "cc_key", firmware.cc_key, parse_key);
}

Result<> read_limiters(const YamlNode& node, Hardware& hardware) {
  IBSHARE_CHECK(read_key(node, "rate_limiters", hardware.rate_limiters, parse_bool));
  IBSHARE_CHECK(
      read_choice(node, "limiter", hardware.limiter, {"works", "refuses", "inert", "forgets", "silent"}));
  IBSHARE_CHECK(read_key(node, "limiter_unit", hardware.limiter_unit, formats::parse_number));
  if (hardware.limiter_unit < 1e-3 || hardware.limiter_unit > 1e3)
    return node.find("limiter_unit")->error("out of range", "write a number of Mb/s from 0.001 to 1000");
  for (const char* key : {"limiter", "limiter_unit"}) {
    if (const auto given = node.find(key); given && !hardware.rate_limiters)
      return given->error("the adapters have no rate limiters", "add 'rate_limiters: true'");
  }
  return {};
}

// The other keys override it. What the lab has only for all devices alike, they have if all probed ones do.
Result<> read_probed(const YamlNode& map, const YamlNode& node, Scenario& scenario) {
  IBSHARE_TRY(file, node.text());
  const Fabric& fabric = scenario.fabric;
  IBSHARE_TRY(probed, formats::read_probe(std::filesystem::path(scenario.file).parent_path() / file, fabric));
  Hardware& hardware = scenario.hardware;
  Firmware& firmware = scenario.firmware;
  hardware.adaptive_routing = probed.inventory.adaptive;
  hardware.rate_limiters = firmware.per_sl_counters = firmware.extended_wait = true;
  firmware.cc = false;
  int entries = INT_MAX;
  for (const PortId port : fabric.ports().ids()) {
    const PortKind* kind = probed.kinds[port];
    if (kind == nullptr) continue;
    if (!map.find("lanes")) {
      int& lanes = hardware.node_lanes[fabric[port].node];
      lanes = std::clamp(kind->lanes, lanes, max_lanes);
    }
    firmware.cc |= kind->cc;
    if (!kind->cc && !map.find("cc")) firmware.without_cc.insert(fabric[port].node);
    if (kind->cc_table_entries >= 64) entries = std::min(entries, kind->cc_table_entries / 64 * 64);
    hardware.rate_limiters &= kind->on_switch || kind->rate_limiters;
    firmware.per_sl_counters &= kind->on_switch || kind->per_sl_counters;
    firmware.extended_wait &= kind->extended_wait;
    firmware.all_ports_select &= !kind->on_switch || kind->all_ports_select;
    firmware.optimized_sl2vl &= !kind->on_switch || kind->optimised_sl2vl;
  }
  if (entries != INT_MAX) firmware.cc_table_entries = entries;
  return {};
}

}  // namespace

Result<> read_hardware(const YamlNode& node, const policy::HostIndex& hosts, Scenario& scenario) {
  IBSHARE_CHECK(node.allow_keys({"probe",
                                 "lanes",
                                 "cc",
                                 "arbiter",
                                 "cct",
                                 "switch",
                                 "buffer_kib",
                                 "link_delay",
                                 "becn_delay",
                                 "congested_flow_queues",
                                 "cc_table_entries",
                                 "per_sl_counters",
                                 "extended_wait",
                                 "all_ports_select",
                                 "optimized_sl2vl",
                                 "m_key",
                                 "cc_key",
                                 "without_cc",
                                 "adaptive_routing",
                                 "sl2vl_by_input",
                                 "rate_limiters",
                                 "limiter",
                                 "limiter_unit",
                                 "node_lanes",
                                 "slow_receivers"}));
  Hardware& hardware = scenario.hardware;
  if (const auto probe = node.find("probe")) IBSHARE_CHECK(read_probed(node, *probe, scenario));
  IBSHARE_CHECK(read_key(node, "lanes", hardware.lanes, parse_lanes));
  IBSHARE_CHECK(read_choice(node, "arbiter", hardware.arbiter, {"whole-packet", "deficit"}));
  IBSHARE_CHECK(read_choice(node, "cct", hardware.cct, {"gap", "interval"}));
  IBSHARE_CHECK(read_choice(node, "switch", hardware.switches, {"infiniband", "fbicm", "int", "pause"}));
  IBSHARE_CHECK(read_key(node, "adaptive_routing", hardware.adaptive_routing, parse_bool));
  IBSHARE_CHECK(read_key(node, "sl2vl_by_input", hardware.sl2vl_by_input, parse_bool));
  int buffer_kib = hardware.buffer_bytes / 1024;
  IBSHARE_CHECK(read_key(node, "buffer_kib", buffer_kib, parse_integer, 16, 4096));
  hardware.buffer_bytes = buffer_kib * 1024;
  IBSHARE_CHECK(read_key(node, "link_delay", hardware.link_delay, parse_span));
  IBSHARE_CHECK(read_key(node, "becn_delay", hardware.becn_delay, parse_span));
  IBSHARE_CHECK(
      read_key(node, "congested_flow_queues", hardware.congested_flow_queues, parse_integer, 0, 16));
  IBSHARE_CHECK(read_firmware(node, scenario.firmware));
  IBSHARE_CHECK(read_limiters(node, hardware));
  return read_exceptions(node, hosts, scenario);
}

Result<> read_faults(const YamlNode& node, Scenario& scenario) {
  IBSHARE_CHECK(node.allow_keys({"mad_loss", "latency", "dead", "stuck_wait", "clear_counters_at"}));
  Faults& faults = scenario.faults;
  IBSHARE_CHECK(read_key(node, "mad_loss", faults.mad_loss, formats::parse_percentage));
  IBSHARE_CHECK(read_key(node, "latency", faults.latency, parse_span));
  IBSHARE_TRY(dead, read_nodes(node, "dead", scenario.fabric));
  faults.dead = dead;
  for (const YamlNode& item : items_of(node, "stuck_wait")) {
    IBSHARE_TRY(port, item.as([&](std::string_view name) { return find_named_port(scenario.fabric, name); }));
    faults.stuck.insert(port);
  }
  for (const YamlNode& item : items_of(node, "clear_counters_at")) {
    IBSHARE_TRY(time, item.as(parse_span));
    faults.clears.push_back(time);
  }
  return {};
}

}  // namespace ibshare::lab
