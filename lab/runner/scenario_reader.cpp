#include <fmt/format.h>

#include <algorithm>

#include "formats/forwarding_tables.hpp"
#include "formats/topology_file.hpp"
#include "lab/runner/scenario_keys.hpp"

namespace ibshare::lab {
namespace {

using formats::YamlNode;

// About 600 MB of engine state.
constexpr std::size_t max_queue_pairs = 4'000'000;
constexpr std::int64_t max_periods = 1'000'000;

Result<std::vector<HostPair>> read_pairs(const YamlNode& node, const policy::HostIndex& hosts) {
  IBSHARE_TRY(from_node, node.require("from"));
  IBSHARE_TRY(to_node, node.require("to"));
  IBSHARE_TRY(from, read_hosts(from_node, hosts));
  IBSHARE_TRY(to, read_hosts(to_node, hosts));
  bool all_to_all = false;
  if (const auto pattern = node.find("pattern")) {
    IBSHARE_TRY(choice, pattern->one_of({"pairs", "all-to-all"}));
    all_to_all = choice == 1;
  }
  std::vector<HostPair> pairs;
  if (all_to_all || to.size() == 1) {
    if (from.size() * to.size() > max_queue_pairs) return to_node.error("too many pairs", "use fewer hosts");
    for (const PortId source : from) {
      for (const PortId sink : to) pairs.push_back({source, sink});
    }
  } else if (from.size() == to.size()) {
    for (std::size_t i = 0; i < from.size(); ++i) pairs.push_back({from[i], to[i]});
  } else {
    return to_node.error(fmt::format("{} senders cannot be paired with {} receivers", from.size(), to.size()),
                         "give as many of each, one receiver, or `pattern: all-to-all`");
  }
  const std::size_t loops = std::erase_if(pairs, [](HostPair pair) { return pair.from == pair.to; });
  if (pairs.empty() || (loops > 0 && !all_to_all)) {
    return to_node.error("a host would send to itself", "take it out of `from` or `to`");
  }
  return pairs;
}

Result<> read_flow_times(const YamlNode& node, FlowGroup& group) {
  IBSHARE_CHECK(read_key(node, "start", group.start, parse_span));
  IBSHARE_CHECK(read_key(node, "stop", group.stop, parse_span));
  IBSHARE_CHECK(read_key(node, "on", group.on, parse_span));
  IBSHARE_CHECK(read_key(node, "off", group.off, parse_span));
  if (group.stop && *group.stop <= group.start) {
    return node.find("stop")->error("the flow would stop before it starts", "make it later than `start`");
  }
  if ((group.on == Duration{}) != (group.off == Duration{})) {
    return node.error("`on` and `off` go together", "give both, above zero, or neither");
  }
  return {};
}

Result<FlowGroup> read_flow(const YamlNode& node, const policy::HostIndex& hosts, const Scenario& scenario) {
  IBSHARE_CHECK(node.allow_keys(
      {"name", "tenant", "from", "to", "pattern", "rate", "start", "stop", "on", "off", "sl", "qps", "mtu"}));
  const auto as_text = [](std::string_view text) { return Result<std::string>(std::string(text)); };
  FlowGroup group{.tenant = "default"};
  IBSHARE_CHECK(read_key(node, "tenant", group.tenant, as_text));
  if (scenario.policy && scenario.tenant_named(group.tenant) == nullptr) {
    return node.find("tenant")->error("the policy has no tenant " + formats::quote(group.tenant),
                                      "name one of its tenants, or one that an event adds");
  }
  group.name = group.tenant;
  IBSHARE_CHECK(read_key(node, "name", group.name, as_text));
  IBSHARE_TRY(pairs, read_pairs(node, hosts));
  group.pairs = std::move(pairs);
  IBSHARE_CHECK(read_key(node, "rate", group.rate, parse_flow_rate));
  IBSHARE_CHECK(read_flow_times(node, group));
  if (const auto given = node.find("sl"); given && given->one_of({"path"})) {
    group.path_sl = true;
  } else if (given) {
    IBSHARE_TRY(sl, given->as(formats::parse_integer, 0, 15));
    group.sl = static_cast<Sl>(sl);
  }
  IBSHARE_CHECK(read_key(node, "qps", group.qps, formats::parse_integer, 1, 4096));
  if (const auto given = node.find("mtu")) {
    IBSHARE_TRY(doublings, given->one_of({"256", "512", "1024", "2048", "4096"}));
    group.mtu = 256 << doublings;
  }
  for (const HostPair& pair : group.pairs) {
    if (!trace(scenario.fabric, scenario.routes, pair.from, scenario.fabric[pair.to].lid).empty()) continue;
    return node.error(
        "no route from " + scenario.fabric.name(pair.from) + " to " + scenario.fabric.name(pair.to),
        "connect them in the topology, and in its routes");
  }
  return group;
}

Result<> read_flows(const YamlNode& root, const policy::HostIndex& hosts, Scenario& scenario) {
  const auto flows = root.find("flows");
  if (!flows) return {};
  std::size_t queue_pairs = 0;
  for (const YamlNode& item : flows->items()) {
    IBSHARE_TRY(group, read_flow(item, hosts, scenario));
    queue_pairs += group.pairs.size() * group.qps;
    if (queue_pairs > max_queue_pairs) {
      return item.error(fmt::format("more than {} queue pairs", max_queue_pairs), "use fewer pairs or `qps`");
    }
    scenario.flows.push_back(std::move(group));
  }
  return {};
}

template <class T>
Result<std::pair<T, T>> read_range(const YamlNode& node, Result<T> (*parse)(std::string_view)) {
  const std::vector<YamlNode> ends = node.items();
  if (ends.size() != 2) return node.error("not a range", "write [LOW, HIGH]");
  IBSHARE_TRY(low, ends[0].as(parse));
  IBSHARE_TRY(high, ends[1].as(parse));
  if (high < low) return node.error("the range is backwards", "write [LOW, HIGH]");
  return std::pair(low, high);
}

Result<> read_expectation(const YamlNode& node, Scenario& scenario) {
  IBSHARE_CHECK(node.allow_keys({"window", "gbps", "total"}));
  IBSHARE_TRY(window_node, node.require("window"));
  IBSHARE_TRY(window, read_range(window_node, parse_span));
  if (window.first == window.second || window.second > scenario.duration) {
    return window_node.error("empty, or past the end of the run",
                             "keep it within the " + formats::format_duration(scenario.duration));
  }
  const auto add = [&](const YamlNode& given, std::optional<std::string> name) -> Result<> {
    IBSHARE_TRY(range, read_range(given, formats::parse_number));
    scenario.expect.push_back({window.first, window.second, std::move(name), range.first, range.second});
    return {};
  };
  if (const auto rates = node.find("gbps")) {
    const std::vector<std::string> names = scenario.names();
    IBSHARE_TRY(entries, rates->entries());
    for (const YamlNode& entry : entries) {
      if (std::ranges::find(names, entry.key()) == names.end()) {
        return entry.error("no flow has this name", "use a flow's `name`, or its tenant if it has none");
      }
      IBSHARE_CHECK(add(entry, entry.key()));
    }
  }
  if (const auto total = node.find("total")) return add(*total, std::nullopt);
  return {};
}

Result<> read_fabric(const YamlNode& root, const std::filesystem::path& folder, Scenario& scenario) {
  IBSHARE_TRY(node, root.require("topology"));
  IBSHARE_TRY(name, node.text());
  IBSHARE_TRY(fabric, formats::read_topology(folder / name));
  if (!fabric.assign_missing_lids()) return node.error("more ports than there are LIDs", "use a smaller one");
  if (const auto given = root.find("routes")) {
    IBSHARE_TRY(path, given->text());
    IBSHARE_TRY(routes, formats::read_forwarding_tables(folder / path, fabric));
    scenario.routes = std::move(routes);
  } else {
    scenario.routes = balanced_shortest_paths(fabric);
  }
  scenario.fabric = std::move(fabric);
  return {};
}

Result<> read_clock(const YamlNode& root, Scenario& scenario) {
  IBSHARE_CHECK(read_key(root, "period", scenario.period, parse_span));
  IBSHARE_CHECK(read_key(root, "duration", scenario.duration, parse_span));
  if (scenario.period < std::chrono::microseconds(1) || scenario.duration < scenario.period ||
      scenario.duration / scenario.period > max_periods) {
    return root.find("period")
        .value_or(root.find("duration").value_or(root))
        .error("the period does not fit the duration",
               fmt::format("a run takes 1 to {} periods of 1 us or more", max_periods));
  }
  return read_key(root, "seed", scenario.seed, formats::parse_integer, 0, INT64_MAX);
}

// In block style, with every scalar quoted. The document has been checked, so its keys need no quotes.
std::string yaml_text(const YamlNode& node, const std::string& indent) {
  if (node.is_scalar()) return fmt::format(" {:?}", *node.text());
  std::string out;
  if (node.is_list()) {
    for (const YamlNode& item : node.items()) out += "\n" + indent + "-" + yaml_text(item, indent + "  ");
    return out.empty() ? " []" : out;
  }
  const auto entries = node.entries();
  for (const YamlNode& entry : *entries) {
    out += "\n" + indent + entry.key() + ":" + yaml_text(entry, indent + "  ");
  }
  return out.empty() && node.is_map() ? " {}" : out;
}

Result<> read_tenants(const YamlNode& node, const std::filesystem::path& folder, Scenario& scenario) {
  IBSHARE_TRY(read, read_given_policy(node, folder));
  scenario.policy = std::move(read.policy);
  scenario.policy_source = std::move(read.source);
  scenario.policy_text = "# A copy of the scenario's policy." + yaml_text(read.root, "") + "\n";
  return {};
}

Result<Scenario> scenario_from_yaml(const YamlNode& root, const std::filesystem::path& path) {
  IBSHARE_CHECK(root.allow_keys({"topology", "routes", "hardware", "faults", "period", "duration", "seed",
                                 "policy", "events", "flows", "expect"}));
  Scenario scenario{.file = path.string()};
  IBSHARE_CHECK(read_fabric(root, path.parent_path(), scenario));
  IBSHARE_CHECK(read_clock(root, scenario));
  const Partitions no_partitions;
  const policy::HostIndex hosts(scenario.fabric, no_partitions);
  if (const auto node = root.find("hardware")) IBSHARE_CHECK(read_hardware(*node, hosts, scenario));
  if (const auto node = root.find("faults")) IBSHARE_CHECK(read_faults(*node, scenario));
  if (const auto node = root.find("policy")) IBSHARE_CHECK(read_tenants(*node, path.parent_path(), scenario));
  if (const auto node = root.find("events")) IBSHARE_CHECK(read_events(*node, path.parent_path(), scenario));
  IBSHARE_CHECK(read_flows(root, hosts, scenario));
  if (const auto node = root.find("expect")) {
    for (const YamlNode& item : node->items()) IBSHARE_CHECK(read_expectation(item, scenario));
  }
  return scenario;
}

}  // namespace

Result<Duration> parse_span(std::string_view text) {
  IBSHARE_TRY(span, formats::parse_duration(text));
  if (span >= Duration{} && span <= std::chrono::hours(1)) return span;
  return fail({}, formats::quote(text) + " is out of range", "keep it between 0 and 1 h");
}

Result<Gbps> parse_flow_rate(std::string_view text) {
  IBSHARE_TRY(rate, formats::parse_rate(text));
  if (rate >= 0.001) return rate;
  return fail({}, formats::quote(text) + " is too slow to simulate", "give at least 1 Mb/s");
}

Result<std::vector<PortId>> read_hosts(const YamlNode& node, const policy::HostIndex& hosts) {
  std::vector<PortId> ports;
  for (const YamlNode& item : node.items()) {
    IBSHARE_TRY(match, item.as([&](std::string_view member) { return hosts.find(member); }));
    if (match.ports.empty() || !match.missing.empty()) {
      const std::string name = match.missing.empty() ? *item.text() : match.missing[0];
      return item.error("the topology has no host " + formats::quote(name), "check the spelling");
    }
    ports.insert(ports.end(), match.ports.begin(), match.ports.end());
  }
  if (ports.empty()) return node.error("names no host", "give a host list, such as \"node[01-04]\"");
  return ports;
}

Result<Scenario> read_scenario(const std::filesystem::path& path) {
  IBSHARE_TRY(root, formats::read_yaml(path));
  return scenario_from_yaml(root, path);
}

Result<Scenario> parse_scenario(std::string_view text, const std::filesystem::path& path) {
  IBSHARE_TRY(root, formats::parse_yaml(text, path.string()));
  return scenario_from_yaml(root, path);
}

}  // namespace ibshare::lab
