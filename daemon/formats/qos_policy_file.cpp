// Writes IBShare's block of a qos-policy.conf, and NVIDIA's file of rate limits.
#include "formats/qos_policy_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/qos_policy_syntax.hpp"

namespace ibshare::formats {
namespace {

std::string qos_block(std::string_view kind, std::string_view comment, std::string_view body) {
  return fmt::format("    # {1}\n    {0}\n{2}    end-{0}\n", kind, comment, body);
}

// OpenSM's lexer takes words such as "all" and "ca" for keywords, so tenants' names stand in comments only.
class BlockWriter {
 public:
  BlockWriter(const SiteRules& site, std::span<const PathRule> rules) : site_(site) {
    const auto everyone = site.partitions.find(default_partition);
    const Sl usual = site.default_sl.value_or(everyone != site.partitions.end() ? everyone->second : Sl{0});
    if (!site.default_sl) level("default", "all other paths", usual, "");
    const std::string manager = group("the subnet manager", qos_field("node-type", "SELF"));
    if (!rules.empty())
      ours_.push_back({"to the subnet manager",
                       qos_field("destination", manager) + site_level(usual, site.default_limits)});
    add_tenants(rules);

    // OpenSM tries qos-ulps after every match rule, so they are said again ahead of ours.
    for (const SiteRules::Ulp& ulp : rules.empty() ? std::span<const SiteRules::Ulp>() : site.ulps) {
      const bool by_port = ulp.field != "service-id" && ulp.field != "pkey";
      const std::string value =
          by_port ? group("from qos-ulps", qos_field("port-guid", ulp.values)) : ulp.values;
      const std::string match = ulp.field == "both"
                                    ? qos_field("source", value) + qos_field("destination", value)
                                    : qos_field(ulp.field, value);
      // A line such as "ipoib : 0" matches nearly every query, and asks for nothing special.
      if (!by_port && ulp.sl == usual) write_ours(match, false);
      rules_ += qos_block("qos-match-rule", "from qos-ulps", match + site_level(ulp.sl, ""));
    }
    if (!site.default_sl) restate_partitions(usual);
    write_ours("", true);
  }

  [[nodiscard]] std::string text() const {
    // OpenSM refuses a section that is empty.
    const auto section = [](std::string_view kind, const std::string& body) {
      return body.empty() ? "" : fmt::format("{0}\n{1}end-{0}\n", kind, body);
    };
    return fmt::format(
        "{}: this block is rewritten. Your own rules go outside it, and come first.\n{}{}{}{}\n",
        block_begins, section("port-groups", groups_), section("qos-levels", levels_),
        section("qos-match-rules", rules_), block_ends);
  }

 private:
  struct Rule {
    std::string comment;
    std::string body;
    bool by_pkey = false;
  };

  void add_tenants(std::span<const PathRule> rules) {
    std::vector<Rule> by_ports;
    for (const PathRule& rule : rules) {
      // The plugin tells the site's SLs from the tenants' by this name.
      const std::string sl =
          level(fmt::format("ibshare_tenant_{}", raw(rule.sl)), "for tenants", rule.sl, site_.default_limits);
      const std::string ports = group(rule.name, guid_fields(rule.ports));
      const auto between = [&](const std::string& from, const std::string& to) {
        return qos_field("source", from) + qos_field("destination", to) + sl;
      };
      if (!rule.peers.empty()) {
        const std::string peers = group("served by " + rule.name, guid_fields(rule.peers));
        ours_.push_back({"from " + rule.name, between(ports, peers)});
        ours_.push_back({"to " + rule.name, between(peers, ports)});
        continue;
      }
      by_ports.push_back({rule.name, between(ports, ports)});
      // Not in place of the rule by ports: a rule with a P_Key misses every query that names none.
      if (!rule.pkeys.empty()) {
        const std::string pkeys = qos_field("pkey", fmt::format("{:#x}", fmt::join(rule.pkeys, ", ")));
        ours_.push_back({rule.name, pkeys + between(ports, ports), true});
      }
    }
    ours_.insert(ours_.end(), by_ports.begin(), by_ports.end());
  }

  // Once any policy is loaded, OpenSM no longer looks at the partitions' SLs. A query that names no P_Key had
  // that of the lowest which both ports have.
  void restate_partitions(Sl usual) {
    std::set<std::uint16_t> plain{default_partition};
    std::string by_ports;
    for (const auto& [pkey, sl] : site_.partitions) {
      if (sl == usual) {
        plain.insert(pkey);
        continue;
      }
      const std::string named = qos_field("pkey", fmt::format("{:#x}", pkey));
      const std::string ports = group("a partition", named);
      rules_ += qos_block("qos-match-rule", "a partition's own SL", named + site_level(sl, ""));
      by_ports +=
          qos_block("qos-match-rule", "a partition's own SL",
                    qos_field("source", ports) + qos_field("destination", ports) + site_level(sl, ""));
    }
    if (by_ports.empty()) return;
    const std::string named = qos_field("pkey", fmt::format("{:#x}", fmt::join(plain, ", ")));
    write_ours(named, true);
    rules_ += qos_block("qos-match-rule", "the other partitions", named + site_level(usual, "")) + by_ports;
  }

  // For the queries that also match `only`. A rule cannot have two lists of P_Keys.
  void write_ours(const std::string& only, bool with_pkey_rules) {
    for (const Rule& rule : ours_) {
      if (!rule.by_pkey || with_pkey_rules)
        rules_ += qos_block("qos-match-rule", rule.comment, (rule.by_pkey ? "" : only) + rule.body);
    }
  }

  static std::string guid_fields(const std::vector<Guid>& ports) {
    std::string fields;
    for (std::size_t first = 0; first < ports.size(); first += 4) {
      std::string guids;
      for (std::size_t i = first; i < std::min(first + 4, ports.size()); ++i)
        guids += (i == first ? "" : ", ") + to_string(ports[i]);
      fields += qos_field("port-guid", guids);
    }
    return fields;
  }

  // Returns its name.
  std::string group(std::string_view comment, const std::string& fields) {
    std::string name = fmt::format("ibshare_{}", ++group_count_);
    groups_ += qos_block("port-group", comment, qos_field("name", name) + fields);
    return name;
  }

  // These two return the field by which a rule names it.
  std::string level(const std::string& name, std::string_view comment, Sl sl, const std::string& limits) {
    if (level_names_.insert(name).second) {
      levels_ += qos_block("qos-level", comment,
                           qos_field("name", name) + qos_field("sl", std::to_string(raw(sl))) + limits);
    }
    return qos_field("qos-level-name", name);
  }

  std::string site_level(Sl sl, const std::string& limits) {
    return level(fmt::format("ibshare_{}_{}", limits.empty() ? "site" : "usual", raw(sl)), "the site's", sl,
                 limits);
  }

  const SiteRules& site_;
  std::vector<Rule> ours_;
  std::string groups_;
  std::string levels_;
  std::string rules_;
  std::set<std::string> level_names_;
  int group_count_ = 0;
};

}  // namespace

std::string format_qos_policy(const SiteRules& site, std::span<const PathRule> rules) {
  return site.text + BlockWriter(site, rules).text();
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
