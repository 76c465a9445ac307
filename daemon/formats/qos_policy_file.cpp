#include "formats/qos_policy_file.hpp"

#include <fmt/format.h>

#include <set>

namespace ibshare::formats {
namespace {

// OpenSM's lexer takes words such as "all" and "ca" for keywords, so tenants' names stand in comments only.
std::string group_label(std::size_t index) { return fmt::format("ibshare_{}", index + 1); }

std::string qos_block(std::string_view kind, std::string_view comment, std::string_view body) {
  return fmt::format("    # {1}\n    {0}\n{2}    end-{0}\n", kind, comment, body);
}

std::string qos_field(std::string_view key, std::string_view value) {
  return fmt::format("        {}: {}\n", key, value);
}

std::string port_group(const QosGroup& group, const std::string& label) {
  std::string body = qos_field("name", label);
  for (std::size_t first = 0; first < group.ports.size(); first += 4) {
    std::string guids;
    for (std::size_t i = first; i < std::min(first + 4, group.ports.size()); ++i)
      guids += (i == first ? "" : ", ") + to_string(group.ports[i]);
    body += qos_field("port-guid", guids);
  }
  return qos_block("port-group", group.name, body);
}

}  // namespace

std::string format_qos_policy(std::span<const QosGroup> groups) {
  std::string ports;
  std::string levels =
      qos_block("qos-level", "all other paths", qos_field("name", "default") + qos_field("sl", "0"));
  std::string pkey_rules;
  std::string port_rules;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const QosGroup& group = groups[index];
    const std::string label = group_label(index);
    ports += port_group(group, label);
    levels += qos_block("qos-level", group.name,
                        qos_field("name", label) + qos_field("sl", std::to_string(raw(group.sl))));
    const std::string rule =
        qos_field("source", label) + qos_field("destination", label) + qos_field("qos-level-name", label);
    port_rules += qos_block("qos-match-rule", group.name, rule);
    // Not in place of the rule by ports: a rule with a P_Key misses every query that names none.
    if (!group.pkeys.empty()) {
      pkey_rules += qos_block("qos-match-rule", group.name,
                              qos_field("pkey", fmt::format("{:#x}", fmt::join(group.pkeys, ", "))) + rule);
    }
  }
  // OpenSM refuses a section that is empty.
  const auto section = [](std::string_view kind, const std::string& body) {
    return body.empty() ? "" : fmt::format("\n{0}\n{1}end-{0}\n", kind, body);
  };
  return "# Written by 'ibshare export'. Export again when the policy or the hosts change.\n" +
         section("port-groups", ports) + section("qos-levels", levels) +
         section("qos-match-rules", pkey_rules + port_rules);
}

// The format has no documented comments, and a file that fails to parse leaves the manager's behaviour
// undefined.
std::string format_enhanced_qos(const std::map<Guid, RateLimits>& ports) {
  std::set<std::uint32_t> rates;
  std::string rules;
  for (const auto& [guid, limits] : ports) {
    std::vector<std::string> entries;
    for (std::size_t sl = 0; sl < sl_count; ++sl) {
      if (limits[sl] == 0) continue;
      rates.insert(limits[sl]);
      entries.push_back(fmt::format("{}:mbps_{}", sl, limits[sl]));
    }
    if (!entries.empty()) rules += fmt::format("{} = {}\n", to_string(guid), fmt::join(entries, ", "));
  }
  std::string names = "no_cap = 0\n";
  for (const std::uint32_t rate : rates) names += fmt::format("mbps_{0} = {0}\n", rate);
  return "BW_NAMES\n" + names + "\nBW_RULES\n" + rules + "default = 0:no_cap\n";
}

}  // namespace ibshare::formats
