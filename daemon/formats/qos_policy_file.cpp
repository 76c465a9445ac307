#include "formats/qos_policy_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/text.hpp"
#include "formats/values.hpp"

namespace ibshare::formats {
namespace {

constexpr std::string_view block_begins = "# BEGIN IBShare";
constexpr std::string_view block_ends = "# END IBShare";
constexpr std::string_view first_release_header = "# Written by 'ibshare export'.";
constexpr std::uint16_t default_partition = 0x7fff;

std::string qos_block(std::string_view kind, std::string_view comment, std::string_view body) {
  return fmt::format("    # {1}\n    {0}\n{2}    end-{0}\n", kind, comment, body);
}

std::string qos_field(std::string_view key, std::string_view value) {
  return fmt::format("        {}: {}\n", key, value);
}

std::string_view without_comment(std::string_view line) { return trim(line.substr(0, line.find('#'))); }

Result<Sl> parse_rule_sl(std::string_view text) {
  const auto sl = parse_c_number(trim(text));
  if (!sl || *sl >= sl_count) return fail({}, quote(text) + " is not an SL", "write one from 0 to 15");
  return static_cast<Sl>(*sl);
}

// "30000, 10000-20000" as service ids.
Result<std::string> service_ids(std::string_view ports, std::uint64_t base) {
  std::string ids;
  for (const std::string_view range : split(ports, ",")) {
    const char* separator = ids.empty() ? "" : ", ";
    for (const std::string_view end : split(range, "-")) {
      const auto port = parse_c_number(end);
      if (!port || *port > 0xffff) return fail({}, quote(end) + " is not a port number", "write 0 to 65535");
      ids += fmt::format("{}{:#x}", std::exchange(separator, "-"), base + *port);
    }
  }
  return ids;
}

// "sdp, port-num 30000"
Result<SiteRules::Ulp> parse_ulp(std::string_view text, Sl sl) {
  const std::size_t comma = std::min(text.find(','), text.size());
  const std::string protocol = lower(trim(text.substr(0, comma)));
  Scanner rest(text.substr(std::min(comma + 1, text.size())));
  struct Service {
    std::string_view protocol;
    std::uint64_t base;
    std::string_view ports;
  };
  for (const Service& service : {Service{"sdp", 0x10000, "0-0xffff"}, Service{"rds", 0x1060000, "18634"},
                                 Service{"iser", 0x1060000, "3260"}}) {
    if (protocol != service.protocol) continue;
    IBSHARE_TRY(ids, service_ids(rest.take("port-num") ? rest.rest() : service.ports, service.base));
    return SiteRules::Ulp{"service-id", ids, sl};
  }
  if (protocol == "ipoib" && rest.rest().empty()) return SiteRules::Ulp{"pkey", "0x7fff", sl};
  for (const auto& [word, field] : {std::pair("service-id", "service-id"),
                                    {"pkey", "pkey"},
                                    {"source-target-port-guid", "both"},
                                    {"source-port-guid", "source"},
                                    {"target-port-guid", "destination"}}) {
    if (rest.take(word) && !rest.rest().empty()) return SiteRules::Ulp{field, std::string(rest.rest()), sl};
  }
  return fail({}, quote(text) + " is not a rule that upstream OpenSM knows",
              "write it like 'any, service-id 0x010603db : 2', or as a qos-match-rule");
}

class SiteRulesReader {
 public:
  Result<SiteRules> read(std::string_view text, const std::string& file) {
    site_.file = file;
    if (text.starts_with(first_release_header)) return site_;
    bool ours = false;
    std::size_t start = 0;
    for (Lines lines(text, file); const auto line = lines.next();) {
      const std::size_t end = std::min(text.find('\n', start), text.size());
      const std::string_view whole = text.substr(start, end - start);
      start = end + 1;
      ours |= line->starts_with(block_begins);
      if (ours) {
        ours = !line->starts_with(block_ends);
        continue;
      }
      site_.text.append(whole) += '\n';
      IBSHARE_CHECK(at(lines.where(), read_line(without_comment(*line), lines.where())));
    }
    if (ours) {
      return fail({file}, fmt::format("the line '{}' is missing", block_ends),
                  "put it back, or remove IBShare's whole block");
    }
    if (!section_.empty()) {
      return fail(opened_, section_ + " is not closed, so OpenSM would drop every rule",
                  "add end-" + section_);
    }
    return site_;
  }

 private:
  Result<> read_line(std::string_view line, const Location& where) {
    if (line.empty()) return {};
    if (section_.empty()) {
      constexpr std::array<std::string_view, 5> sections{"port-groups", "qos-setup", "qos-levels",
                                                         "qos-match-rules", "qos-ulps"};
      if (std::ranges::count(sections, line) == 0) {
        return fail({}, quote(line) + " does not start a section of a qos-policy.conf",
                    "start one with a line such as qos-ulps or qos-levels");
      }
      section_ = line;
      opened_ = where;
    } else if (line == "end-" + section_) {
      section_.clear();
    } else if (section_ == "qos-levels") {
      return read_level_line(line);
    } else if (section_ == "qos-ulps") {
      const std::size_t colon = line.rfind(':');
      IBSHARE_TRY(sl, parse_rule_sl(line.substr(colon + 1)));
      site_.sls.set(raw(sl));
      if (lower(trim(line.substr(0, colon))) == "default") {
        if (!named_default_) site_.default_sl = sl;
        return {};
      }
      IBSHARE_TRY(ulp, parse_ulp(line.substr(0, colon), sl));
      site_.ulps.push_back(std::move(ulp));
    }
    return {};
  }

  Result<> read_level_line(std::string_view line) {
    const std::size_t colon = std::min(line.find(':'), line.size());
    const std::string_view key = trim(line.substr(0, colon));
    const std::string_view value = trim(line.substr(std::min(colon + 1, line.size())));
    if (key == "name") {
      level_.is_default = lower(value) == "default" || lower(value) == "\"default\"";
    } else if (key == "sl") {
      IBSHARE_TRY(sl, parse_rule_sl(value));
      site_.sls.set(raw(level_.sl = sl));
    } else if (key == "end-qos-level") {
      if (level_.is_default)
        std::tie(site_.default_sl, site_.default_limits) = std::pair(level_.sl, level_.limits);
      named_default_ |= std::exchange(level_, Level{false, {}, {}}).is_default;
    } else if (key != "use" && !value.empty()) {
      level_.limits += qos_field(key, value);
    }
    return {};
  }

  struct Level {
    bool is_default;
    Sl sl;
    std::string limits;
  };

  SiteRules site_;
  std::string section_;
  Location opened_;
  Level level_{};
  bool named_default_ = false;  // which wins over the one in qos-ulps
};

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

Result<SiteRules> parse_site_rules(std::string_view text, const std::string& file) {
  return SiteRulesReader().read(text, file);
}

// "name=0x8001, ipoib, sl=2 : ALL=full;"
void add_partition_sls(std::string_view text, SiteRules& site) {
  std::string bare;
  for (Lines lines(text, ""); const auto line = lines.next();) bare.append(without_comment(*line)) += ' ';
  std::map<std::string_view, std::uint16_t> pkeys{{"Default", default_partition}};
  for (const std::string_view statement : split(bare, ";")) {
    const auto flags = split(statement.substr(0, statement.find(':')), ",");
    if (flags.empty()) continue;
    const std::size_t equals = flags[0].find('=');
    const std::string_view name = trim(flags[0].substr(0, equals));
    if (const auto number = parse_c_number(trim(flags[0].substr(equals + 1))))
      pkeys[name] = *number & default_partition;
    const std::uint16_t pkey = pkeys[name];
    if (pkey != 0) site.partitions.try_emplace(pkey);
    for (const std::string_view flag : std::span(flags).subspan(1)) {
      const auto sides = split(flag, "=");
      const auto sl = parse_rule_sl(sides.size() == 2 && sides[0] == "sl" ? sides[1] : "");
      if (sl) site.sls.set(raw(*sl));
      if (sl && pkey != 0) site.partitions[pkey] = *sl;
    }
  }
}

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
